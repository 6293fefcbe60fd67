/* Fourier transforms for kernels that do more than transform: of a few values in registers, and of a line in shared
 * memory. None is scaled. */
#pragma once

#include "kernels/device/cuda.cuh"

__device__ inline float2 operator+(float2 a, float2 b)
{
    return {a.x + b.x, a.y + b.y};
}

__device__ inline float2 operator-(float2 a, float2 b)
{
    return {a.x - b.x, a.y - b.y};
}

__device__ inline float2 complex_product(float2 a, float2 b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* exp(-2 pi i k / COUNT), summed as a series so that the compiler knows it. */
template <int COUNT>
struct unit_roots {
    float real[COUNT] = {}, imaginary[COUNT] = {};

    __host__ __device__ constexpr unit_roots()
    {
        for (int index = 0; index < COUNT; index++) {
            const double angle = -2 * M_PI * (2 * index > COUNT ? index - COUNT : index) / COUNT;
            double sums[4] = {}, term = 1;
            for (int power = 0; power < 32; term *= angle / ++power)
                sums[power % 4] += term;
            real[index] = static_cast<float>(sums[0] - sums[2]);
            imaginary[index] = static_cast<float>(sums[1] - sums[3]);
        }
    }
};

/* Times a root whose index is a constant once loops are unrolled. */
template <int COUNT>
__device__ __forceinline__ float2 turned(float2 value, int index)
{
    constexpr unit_roots<COUNT> roots;
    return index == 0               ? value
           : 4 * index == COUNT     ? float2{value.y, -value.x}
           : 2 * index == COUNT     ? float2{-value.x, -value.y}
           : 4 * index == 3 * COUNT ? float2{-value.y, value.x}
                                    : complex_product(value, {roots.real[index], roots.imaginary[index]});
}

__host__ __device__ constexpr int first_radix(int count)
{
    int radix = count > 4 && count % 4 == 0 ? 4 : 2;
    while (radix < count && count % radix != 0)
        radix++;
    return radix;
}

/* Values at k and -k share their cosines and sines. */
template <int COUNT>
__device__ __forceinline__ void odd_dft(float2 (&values)[COUNT])
{
    constexpr int HALF = COUNT / 2;
    constexpr unit_roots<COUNT> roots;
    const float2 first = values[0];
    float2 sums[HALF], differences[HALF];
#pragma unroll
    for (int index = 0; index < HALF; index++) {
        sums[index] = values[index + 1] + values[COUNT - 1 - index];
        differences[index] = values[index + 1] - values[COUNT - 1 - index];
        values[0] = values[0] + sums[index];
    }
#pragma unroll
    for (int frequency = 1; frequency <= HALF; frequency++) {
        float2 even = first, odd = {-0.f, -0.f}; /* adding to -0 costs nothing */
#pragma unroll
        for (int index = 0; index < HALF; index++) {
            const int root = frequency * (index + 1) % COUNT;
            const float cosine = roots.real[root], sine = roots.imaginary[root];
            even = {even.x + cosine * sums[index].x, even.y + cosine * sums[index].y};
            odd = {odd.x - sine * differences[index].y, odd.y + sine * differences[index].x};
        }
        values[frequency] = even + odd;
        values[COUNT - frequency] = even - odd;
    }
}

/* In registers, and in natural order on both sides. */
template <int COUNT, bool INVERSE = false>
__device__ __forceinline__ void dft(float2 (&values)[COUNT])
{
    constexpr int RADIX = first_radix(COUNT), REST = COUNT / RADIX;
    if constexpr (INVERSE) {
        float2 reversed[COUNT];
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            reversed[index] = values[(COUNT - index) % COUNT];
        dft(reversed);
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            values[index] = reversed[index];
    } else if constexpr (COUNT == 2) {
        const float2 first = values[0];
        values[0] = first + values[1];
        values[1] = first - values[1];
    } else if constexpr (REST == 1) {
        odd_dft(values);
    } else if constexpr (REST > 1) {
        float2 parts[RADIX][REST];
#pragma unroll
        for (int offset = 0; offset < REST; offset++) {
            float2 group[RADIX];
#pragma unroll
            for (int part = 0; part < RADIX; part++)
                group[part] = values[part * REST + offset];
            dft(group);
#pragma unroll
            for (int part = 0; part < RADIX; part++)
                parts[part][offset] = turned<COUNT>(group[part], part * offset);
        }
#pragma unroll
        for (int part = 0; part < RADIX; part++) {
            dft(parts[part]);
#pragma unroll
            for (int index = 0; index < REST; index++)
                values[index * RADIX + part] = parts[part][index];
        }
    }
}

/* A line of any length that has no prime factor above 13, transformed in place. Its frequencies stay in the order that
 * the stages leave them in, which the inverse takes. */
struct line_fft {
    static constexpr int WIDEST = 16, MOST_STAGES = 8;

    /* It splits each run of radix * stride values into `radix` runs. */
    struct stage {
        int radix, stride, butterflies;
        float per_stride, half_turns; /* the second for each step along a run */
    };

    int length = 0, stage_count = 0; /* no stages if the length will not do */
    int gap_shift = 0;
    stage stages[MOST_STAGES] = {};

    line_fft() = default;

    /* The last stage's threads each take neighbouring values, so they must be an odd number of places apart to use all
     * the banks. Its radix is therefore odd, or else the widest, with a gap after each run. */
    explicit line_fft(int values) : length(values), gap_shift(values % WIDEST == 0 ? 4 : 31)
    {
        int radices[MOST_STAGES], count = 0, stride = values;
        for (int rest = values; rest > 1; rest /= radices[count++]) {
            int radix = WIDEST;
            while (rest % radix != 0 || (count == 0 && radix % 2 == 0 && radix < WIDEST))
                radix--;
            if (radix == 1 || count == MOST_STAGES)
                return;
            radices[count] = radix;
        }
        while (count > 0) {
            const int radix = radices[--count], run = stride;
            stride /= radix;
            stages[stage_count++] = {radix, stride, values / radix, 1.f / stride, -2.f / run};
        }
    }

    /* Where a value lies in shared memory. That of `length` is the room that a line takes. */
    __host__ __device__ int place(int index) const
    {
        return index + (index >> gap_shift);
    }

    int frequency_at(int index) const
    {
        int frequency = 0;
        for (int number = stage_count - 1; number >= 0; number--)
            frequency = frequency * stages[number].radix + index / stages[number].stride % stages[number].radix;
        return frequency;
    }

    /* The whole block calls this. Threads of one threadIdx.y share a line, and wait for the block before and after. */
    template <bool INVERSE>
    __device__ __forceinline__ void run(float2 *line) const
    {
        __syncthreads();
#pragma unroll 1
        for (int number = 0; number < stage_count; number++) {
            run_stage<INVERSE>(stages[INVERSE ? stage_count - 1 - number : number], line);
            __syncthreads();
        }
    }

    /* Times the powers of exp(i pi half_turns). Starting again from the fourth keeps their errors small. */
    template <int RADIX>
    __device__ __forceinline__ static void twiddle(float2 (&values)[RADIX], float half_turns)
    {
        float2 powers[RADIX];
#pragma unroll
        for (int index = 1; index < RADIX; index++) {
            const int low = index % 4 == 0 ? 4 : index < 4 ? 1 : index % 4;
            if (index == low)
                sincospif(index * half_turns, &powers[index].y, &powers[index].x);
            else
                powers[index] = complex_product(powers[index - low], powers[low]);
            values[index] = complex_product(values[index], powers[index]);
        }
    }

    template <bool INVERSE, int RADIX = WIDEST>
    __device__ __forceinline__ void run_stage(const stage &own, float2 *line) const
    {
        if constexpr (RADIX > 2)
            if (own.radix != RADIX)
                return run_stage<INVERSE, RADIX - 1>(own, line);
        const int stride = own.stride, step = place(stride);
#pragma unroll 1
        for (int butterfly = threadIdx.x; butterfly < own.butterflies; butterfly += blockDim.x) {
            const int run = static_cast<int>((butterfly + 0.5f) * own.per_stride), offset = butterfly - run * stride;
            float2 *first = line + place(run * stride * RADIX + offset), values[RADIX];
#pragma unroll
            for (int index = 0; index < RADIX; index++)
                values[index] = first[index * step];
            if (INVERSE && stride > 1)
                twiddle(values, -offset * own.half_turns);
            dft<RADIX, INVERSE>(values);
            if (!INVERSE && stride > 1)
                twiddle(values, offset * own.half_turns);
#pragma unroll
            for (int index = 0; index < RADIX; index++)
                first[index * step] = values[index];
        }
    }
};
