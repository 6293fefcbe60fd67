/* Runs, and sets of vertices that have a word of bits for each run. */
#pragma once

#include "kernels/device/step.h"

/* Degrees are skewed, so a thread takes a run of arcs and not a vertex. */
enum { SHEAF_RUN = 32 };

SHEAF_SHARED int64_t sheaf_runs_of(int64_t count)
{
    return sheaf_ceil_div(count, SHEAF_RUN);
}

SHEAF_INLINED bool sheaf_set_has(const uint32_t *set, uint32_t vertex)
{
    return set[vertex / SHEAF_RUN] >> vertex % SHEAF_RUN & 1;
}

/* For a set that other threads are adding to. It may lack what they have just added. */
SHEAF_INLINED uint32_t sheaf_set_peek(const uint32_t *set, int64_t run)
{
#ifdef __CUDA_ARCH__
    return set[run];
#else
    return __atomic_load_n(set + run, __ATOMIC_RELAXED);
#endif
}

/* Atomic. */
SHEAF_INLINED void sheaf_set_add_run(uint32_t *set, int64_t run, uint32_t bits)
{
    if (!(bits & ~sheaf_set_peek(set, run)))
        return;
#ifdef __CUDA_ARCH__
    atomicOr(set + run, bits);
#else
    __atomic_fetch_or(set + run, bits, __ATOMIC_RELAXED);
#endif
}

SHEAF_INLINED void sheaf_set_add(uint32_t *set, uint32_t vertex)
{
    sheaf_set_add_run(set, vertex / SHEAF_RUN, 1u << vertex % SHEAF_RUN);
}

/* Removes the first vertex from some of a run's, and returns it. */
SHEAF_INLINED int64_t sheaf_take_vertex(int64_t run, uint32_t *bits)
{
#ifdef __CUDA_ARCH__
    const int step = __ffs(*bits) - 1;
#else
    const int step = __builtin_ctz(*bits);
#endif
    *bits &= *bits - 1;
    return run * SHEAF_RUN + step;
}
