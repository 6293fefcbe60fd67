/* The macros of step.h in C: loops on the CPU, or a call of the CUDA half. */
#pragma once

#include "kernels/device/backends.h"

/* Waking threads takes longer than a small step. */
static inline int sheaf_step_threads(const sheaf_device *device, sheaf_extent extent)
{
    const int64_t lines = (int64_t)extent.planes * extent.lines;
    return lines >= 256 || lines * extent.columns > 8192 ? device->threads : 1;
}

#define SHEAF_ON_THREADS _Pragma("omp parallel for num_threads(sheaf_step_threads(device, extent))")

static inline sheaf_index sheaf_line_start(sheaf_extent extent, int64_t line)
{
    return (sheaf_index){(int)(line / extent.lines), (int)(line % extent.lines), 0};
}

static inline void sheaf_fold_lines(sheaf_extent extent, sheaf_totals totals, double (*combine)(double, double),
                                    double start)
{
    for (int64_t plane = 0; plane < extent.planes; plane++) {
        totals.planes[plane] = start;
        for (int line = 0; line < extent.lines; line++)
            totals.planes[plane] = combine(totals.planes[plane], totals.lines[plane * extent.lines + line]);
    }
}

/* Each line works on its own copy of the arguments, so that the compiler knows that stores leave them alone. */
#define SHEAF_MAP(name, Work)                                                                                          \
    SHEAF_INLINED void name##_at(const Work *work, sheaf_index at);                                                    \
    sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent);                             \
    static inline sheaf_status name(sheaf_device *device, const Work *work, sheaf_extent extent)                       \
    {                                                                                                                  \
        __typeof__(&name##_cuda) on_card = SHEAF_IF_CUDA(name##_cuda);                                                 \
        if (on_card && device->kind == SHEAF_CUDA)                                                                     \
            return on_card(device, work, extent);                                                                      \
        SHEAF_ON_THREADS for (int64_t line = 0; line < (int64_t)extent.planes * extent.lines; line++)                  \
        {                                                                                                              \
            const Work own = *work;                                                                                    \
            for (sheaf_index at = sheaf_line_start(extent, line); at.column < extent.columns; at.column++)             \
                name##_at(&own, at);                                                                                   \
        }                                                                                                              \
        return SHEAF_OK;                                                                                               \
    }                                                                                                                  \
    SHEAF_INLINED void name##_at(const Work *work, sheaf_index at)

#define SHEAF_FOLD(name, Work, combine, start)                                                                         \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at);                                                  \
    sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent, sheaf_totals totals);        \
    static inline sheaf_status name(sheaf_device *device, const Work *work, sheaf_extent extent, sheaf_totals totals)  \
    {                                                                                                                  \
        __typeof__(&name##_cuda) on_card = SHEAF_IF_CUDA(name##_cuda);                                                 \
        if (on_card && device->kind == SHEAF_CUDA)                                                                     \
            return on_card(device, work, extent, totals);                                                              \
        SHEAF_ON_THREADS for (int64_t line = 0; line < (int64_t)extent.planes * extent.lines; line++)                  \
        {                                                                                                              \
            const Work own = *work;                                                                                    \
            double total = start;                                                                                      \
            for (sheaf_index at = sheaf_line_start(extent, line); at.column < extent.columns; at.column++)             \
                total = combine(total, name##_at(&own, at));                                                           \
            totals.lines[line] = total;                                                                                \
        }                                                                                                              \
        sheaf_fold_lines(extent, totals, combine, start);                                                              \
        return SHEAF_OK;                                                                                               \
    }                                                                                                                  \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at)

#define SHEAF_LINE_SUM(name, Work, finish)                                                                             \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at);                                                  \
    sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent);                             \
    static inline sheaf_status name(sheaf_device *device, const Work *work, sheaf_extent extent)                       \
    {                                                                                                                  \
        __typeof__(&name##_cuda) on_card = SHEAF_IF_CUDA(name##_cuda);                                                 \
        if (on_card && device->kind == SHEAF_CUDA)                                                                     \
            return on_card(device, work, extent);                                                                      \
        SHEAF_ON_THREADS for (int64_t line = 0; line < (int64_t)extent.planes * extent.lines; line++)                  \
        {                                                                                                              \
            const Work own = *work;                                                                                    \
            double total = 0;                                                                                          \
            for (sheaf_index at = sheaf_line_start(extent, line); at.column < extent.columns; at.column++)             \
                total += name##_at(&own, at);                                                                          \
            finish(&own, sheaf_line_start(extent, line), total);                                                       \
        }                                                                                                              \
        return SHEAF_OK;                                                                                               \
    }                                                                                                                  \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at)
