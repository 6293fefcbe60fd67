/* What an iteration adds up. All of it is integers, so that the order of threads changes no bit. */
#pragma once

#include "kernels/device/step.h"
#include "src/element.h"

#define SHEAF_SCORE_UNIT 0x1p20f

typedef struct {
    int64_t sum, count; /* the metric is their ratio, over SHEAF_SCORE_UNIT */
    uint32_t peak;      /* the bits of the largest squared length of a step */
} sheaf_score;

static inline double sheaf_score_metric(sheaf_score score)
{
    return (double)score.sum / SHEAF_SCORE_UNIT / (double)score.count;
}

/* Of an earlier kernel, so that a card may load it once for a whole loop. */
SHEAF_INLINED float sheaf_score_peak(const sheaf_score *score)
{
#ifdef __CUDA_ARCH__
    float peak;
    asm("ld.global.nc.f32 %0, [%1];" : "=f"(peak) : "l"(&score->peak)); /* __ldg is volatile */
    return peak;
#else
    return sheaf_float_from_bits(score->peak);
#endif
}

/* Atomic. */
SHEAF_INLINED void sheaf_score_add(sheaf_score *total, sheaf_score part)
{
#ifdef __CUDA_ARCH__
    if (part.sum)
        atomicAdd((unsigned long long *)&total->sum, (unsigned long long)part.sum);
    if (part.count)
        atomicAdd((unsigned long long *)&total->count, (unsigned long long)part.count);
    if (part.peak)
        atomicMax(&total->peak, part.peak);
#else
#pragma omp critical(sheaf_score)
    *total = (sheaf_score){total->sum + part.sum, total->count + part.count,
                           part.peak > total->peak ? part.peak : total->peak};
#endif
}
