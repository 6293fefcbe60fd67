/* The CPU as a device: every call has finished when it returns. */
#include "kernels/device/backends.h"
#include "src/numeric.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

static sheaf_status nothing_to_do(sheaf_device *device)
{
    (void)device;
    return SHEAF_OK;
}

static void nothing_to_close(sheaf_device *device)
{
    (void)device;
}

static sheaf_status is_idle(sheaf_device *device, bool *idle)
{
    (void)device;
    *idle = true;
    return SHEAF_OK;
}

static sheaf_status allocate(int64_t bytes, void **memory)
{
    *memory = aligned_alloc(CACHE_LINE, (size_t)sheaf_round_up(sheaf_max(bytes, 1), CACHE_LINE));
    if (!*memory)
        return sheaf_fail(SHEAF_FAILED, "out of host memory: %lld bytes were wanted; lower --host-memory",
                          (long long)bytes);
    return SHEAF_OK;
}

static sheaf_status clear(sheaf_device *device, void *memory, int64_t bytes)
{
    (void)device;
    if (bytes > 0)
        memset(memory, 0, (size_t)bytes);
    return SHEAF_OK;
}

static sheaf_status copy(sheaf_device *device, void *target, const void *source, int64_t bytes)
{
#pragma omp parallel for num_threads(device->threads) if (bytes > SHEAF_MIB)
    for (int64_t first = 0; first < bytes; first += SHEAF_MIB)
        memcpy((char *)target + first, (const char *)source + first, (size_t)sheaf_min(SHEAF_MIB, bytes - first));
    return SHEAF_OK;
}

static sheaf_status copy_rows(sheaf_device *device, const sheaf_rows *rows)
{
    for (int64_t row = 0; row < rows->count; row++)
        copy(device, rows->target + row * rows->target_step, rows->source + row * rows->source_step, rows->bytes);
    return SHEAF_OK;
}

static sheaf_status repeat(sheaf_device *device, sheaf_routine *routine)
{
    (void)device;
    return routine->run(routine->argument);
}

static void forget(sheaf_routine *routine)
{
    (void)routine;
}

const sheaf_device_ops sheaf_cpu_device = {
    .open = nothing_to_do,
    .close = nothing_to_close,
    .attach = nothing_to_do,
    .wait = nothing_to_do,
    .mark = nothing_to_do,
    .follow = nothing_to_do,
    .reach = nothing_to_do,
    .is_idle = is_idle,
    .allocate = allocate,
    .release = free,
    .allocate_pinned = allocate,
    .release_pinned = free,
    .clear = clear,
    .copy = copy,
    .copy_rows = copy_rows,
    .fft_create = sheaf_fftw_create,
    .fft_run = sheaf_fftw_run,
    .fft_destroy = sheaf_fftw_destroy,
    .sort = sheaf_cpu_sort,
    .rank = sheaf_cpu_rank,
    .multiply = sheaf_cpu_multiply,
    .repeat = repeat,
    .forget = forget,
};
