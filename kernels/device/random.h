/* Random numbers for C and CUDA. Each element of an array has a stream of its own, so what it draws depends on neither
 * threads nor ranks. The bits are those of cuRAND's Philox after curand_init(seed, element, 0), which on the host come
 * from Random123. */
#pragma once

#include "src/numeric.h"

#include <string.h>

#ifdef __CUDACC__
extern "C++" {
#include <curand_kernel.h>
}
#define SHEAF_RANDOM static inline __device__
#else
#include <Random123/philox.h>
#define SHEAF_RANDOM static inline
#endif

typedef struct {
    uint64_t seed, element;
    uint32_t drawn;
    uint32_t round; /* of an element that draws anew again and again; it skips 2^34 numbers each */
} sheaf_random;

typedef struct {
    double first, second;
} sheaf_random_pair;

SHEAF_RANDOM void sheaf_random_bits(sheaf_random *stream, uint32_t bits[4])
{
    const uint32_t key[2] = {(uint32_t)stream->seed, (uint32_t)(stream->seed >> 32)};
    const uint32_t counter[4] = {stream->drawn++, stream->round, (uint32_t)stream->element,
                                 (uint32_t)(stream->element >> 32)};
#ifdef __CUDACC__
    const uint4 block = curand_Philox4x32_10({counter[0], counter[1], counter[2], counter[3]}, {key[0], key[1]});
    bits[0] = block.x, bits[1] = block.y, bits[2] = block.z, bits[3] = block.w;
#else
    const philox4x32_ctr_t block = philox4x32_R(
        10, (philox4x32_ctr_t){{counter[0], counter[1], counter[2], counter[3]}}, (philox4x32_key_t){{key[0], key[1]}});
    memcpy(bits, block.v, sizeof block.v);
#endif
}

/* Two numbers from (0, 1). */
SHEAF_RANDOM sheaf_random_pair sheaf_random_uniform(sheaf_random *stream)
{
    uint32_t bits[4];
    sheaf_random_bits(stream, bits);
    const sheaf_random_pair pair = {bits[0] * 0x1p-32 + ((bits[1] >> 12) + 0.5) * 0x1p-52,
                                    bits[2] * 0x1p-32 + ((bits[3] >> 12) + 0.5) * 0x1p-52};
    return pair;
}

SHEAF_RANDOM double sheaf_random_normal(sheaf_random *stream)
{
    const sheaf_random_pair pair = sheaf_random_uniform(stream);
    return sqrt(-2 * log(pair.first)) * cos(2 * M_PI * pair.second);
}

/* Two at once, in float32. */
SHEAF_RANDOM void sheaf_random_normals(sheaf_random *stream, float *first, float *second)
{
    uint32_t bits[4];
    sheaf_random_bits(stream, bits);
    const float radius = sqrtf(-2 * logf(((float)bits[0] + 0.5f) * 0x1p-32f)),
                angle = (float)(int32_t)bits[1] * (float)(M_PI * 0x1p-31);
    *first = radius * cosf(angle);
    *second = radius * sinf(angle);
}

/* Of rate 1, by Marsaglia and Tsang (2000, doi:10.1145/358407.358414). */
SHEAF_RANDOM double sheaf_random_gamma(sheaf_random *stream, double shape)
{
    const double boost = shape < 1 ? pow(sheaf_random_uniform(stream).first, 1 / shape) : 1,
                 d = shape + (shape < 1) - 1.0 / 3;
    for (;;) {
        const double x = sheaf_random_normal(stream), root = 1 + x / sqrt(9 * d), v = root * root * root;
        if (v > 0 && log(sheaf_random_uniform(stream).first) < x * x / 2 + d - d * v + d * log(v))
            return boost * d * v;
    }
}

/* ln k!, by Stirling's series. lgamma() would write to a global. */
SHEAF_RANDOM double sheaf_log_factorial(double k)
{
    double x = k + 1, product = 1;
    while (x < 8)
        product *= x++;
    return (x - 0.5) * log(x) - x + 0.5 * log(2 * M_PI) + (1.0 / 12 - (1.0 / 360 - 1 / (1260 * x * x)) / (x * x)) / x -
           log(product);
}

/* Small means by inversion, and others by Hoermann's transformed rejection. cuRAND's own sampler only approximates the
 * distribution. `mean` is at most 1e12. */
SHEAF_RANDOM double sheaf_random_poisson(sheaf_random *stream, double mean)
{
    if (mean < 10) {
        double count = 0, term = exp(-mean), left = sheaf_random_uniform(stream).first - term;
        while (left > 0 && term > 1e-18)
            left -= term *= mean / ++count;
        return count;
    }
    const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    for (;;) {
        const sheaf_random_pair pair = sheaf_random_uniform(stream);
        const double u = pair.first - 0.5, v = pair.second, edge = 0.5 - fabs(u);
        const double count = floor((2 * a / edge + b) * u + mean + 0.43);
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
            return count;
        if (count >= 0 && (edge >= 0.013 || v <= edge) &&
            log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)) <=
                count * log(mean) - mean - sheaf_log_factorial(count))
            return count;
    }
}
