/* Small arithmetic that C and CUDA share. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define SHEAF_SHARED static inline __host__ __device__
#else
#define SHEAF_SHARED static inline
#endif

#define SHEAF_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SHEAF_MIB ((int64_t)1 << 20)
#define SHEAF_RADIANS_PER_DEGREE (M_PI / 180)

SHEAF_SHARED int64_t sheaf_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SHEAF_SHARED int64_t sheaf_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* On a card it is approximate, and the value must not be subnormal. */
SHEAF_SHARED float sheaf_inverse(float value)
{
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(value));
    return inverse;
#else
    return 1 / value;
#endif
}

SHEAF_SHARED int64_t sheaf_clamp(int64_t value, int64_t low, int64_t high)
{
    return sheaf_max(low, sheaf_min(value, high));
}

/* fminf and fmaxf for numbers that are not NaN: on the CPU those are calls, which keep a loop from being vectorised. */
SHEAF_SHARED float sheaf_lesser(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fminf(a, b);
#else
    return a < b ? a : b;
#endif
}

SHEAF_SHARED float sheaf_greater(float a, float b)
{
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
}

SHEAF_SHARED int64_t sheaf_ceil_div(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

SHEAF_SHARED int64_t sheaf_round_up(int64_t count, int64_t step)
{
    return sheaf_ceil_div(count, step) * step;
}

typedef struct {
    int64_t first, count;
} sheaf_range;

SHEAF_SHARED sheaf_range sheaf_range_of(int64_t first, int64_t count)
{
    const sheaf_range range = {first, count};
    return range;
}

SHEAF_SHARED bool sheaf_range_has(sheaf_range range, int64_t index)
{
    return index >= range.first && index < range.first + range.count;
}

/* The smallest range that holds both. */
SHEAF_SHARED sheaf_range sheaf_range_hull(sheaf_range a, sheaf_range b)
{
    const int64_t first = sheaf_min(a.first, b.first);
    const sheaf_range hull = {first, sheaf_max(a.first + a.count, b.first + b.count) - first};
    return a.count == 0 ? b : b.count == 0 ? a : hull;
}

SHEAF_SHARED sheaf_range sheaf_range_overlap(sheaf_range a, sheaf_range b)
{
    const int64_t first = sheaf_max(a.first, b.first);
    const sheaf_range overlap = {first, sheaf_max(sheaf_min(a.first + a.count, b.first + b.count) - first, 0)};
    return overlap;
}

/* Share `index` of `total` things cut into `shares` nearly equal runs, with every cut at a multiple of `step`. */
SHEAF_SHARED sheaf_range sheaf_share(int64_t total, int64_t step, int index, int shares)
{
    const int64_t steps = total / step;
    const int64_t first = steps * index / shares * step;
    const int64_t end = index + 1 == shares ? total : steps * (index + 1) / shares * step;
    const sheaf_range range = {first, end - first};
    return range;
}
