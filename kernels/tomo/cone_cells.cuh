/* The cells of the CUDA cone kernels: one volume's value in float32, alone or with its slope, or four volumes' in
 * float16. */
#pragma once

#include "kernels/tomo/peaks.cuh"

#include <cuda_fp16.h>

extern "C" {
#include "kernels/tomo/cone_kernel.h"
}

/* A task's work memory starts with its peaks. */
constexpr int PEAK_BYTES = 256;

struct single_cell {
    static constexpr int MEMBERS = 1;
    float value;

    static sheaf_status measure(sheaf_device *, const sheaf_cone_task *, sheaf_box)
    {
        return SHEAF_OK;
    }

    /* Of the input at `index`; the next volume's is `stride` further. */
    __device__ static single_cell from(const sheaf_cone_task &task, int64_t index, int64_t)
    {
        return {task.input[index]};
    }

    __device__ static float unscale(const sheaf_cone_task &, int)
    {
        return 1;
    }

    /* Interpolates between two columns of cells, at any height. */
    struct blend {
        float left, right;

        __device__ blend(float across, float weight) : left(weight - across * weight), right(across * weight)
        {
        }

        __device__ void add(float (&sums)[MEMBERS], const single_cell (&cells)[2][2], float up) const
        {
            const float lower = left * cells[0][0].value + right * cells[0][1].value;
            const float upper = left * cells[1][0].value + right * cells[1][1].value;
            sums[0] = sums[0] + lower + up * (upper - lower);
        }
    };
};

/* A value with its rise to the next bin, so that one load and one multiply-add interpolate along a row. */
struct alignas(8) sloped_cell {
    static constexpr int MEMBERS = 1;
    float value, rise;

    static sheaf_status measure(sheaf_device *, const sheaf_cone_task *, sheaf_box)
    {
        return SHEAF_OK;
    }

    __device__ static float unscale(const sheaf_cone_task &, int)
    {
        return 1;
    }

    /* Interpolates in steps whose results can serve again: along a row to its level, and from that toward another. */
    struct blend {
        float across, weight;

        template <typename Cells>
        __device__ float level(Cells cells, int row) const
        {
            const sloped_cell cell = cells(row, 0);
            return cell.value + across * cell.rise;
        }

        __device__ static float toward(float own, float other)
        {
            return other - own;
        }

        __device__ void add(float (&sums)[MEMBERS], float own, float change, float distance) const
        {
            sums[0] += weight * (own + distance * change);
        }
    };
};

struct quad_cell {
    static constexpr int MEMBERS = SHEAF_CONE_TOGETHER;
    uint2 bits; /* so that it is loaded whole */

    __device__ __half2 pair(int index) const
    {
        return reinterpret_cast<const __half2 &>(index ? bits.y : bits.x);
    }

    __host__ __device__ static slice_peaks peaks(const sheaf_cone_task &task)
    {
        return {static_cast<unsigned *>(task.work)};
    }

    static sheaf_status measure(sheaf_device *device, const sheaf_cone_task *task, sheaf_box input)
    {
        const sheaf_slab volumes =
            sheaf_image_slab(task->part.members, input.count[0] * input.count[1], input.count[2]);
        return peaks(*task).measure(device, task->input, volumes, MEMBERS);
    }

    __device__ static quad_cell from(const sheaf_cone_task &task, int64_t index, int64_t stride)
    {
        const auto value = [&](int member) {
            return member < task.part.members
                       ? task.input[index + member * stride] * peaks(task).scale(member) / SHEAF_CONE_HEADROOM
                       : 0;
        };
        const __half2 pairs[2] = {__floats2half2_rn(value(0), value(1)), __floats2half2_rn(value(2), value(3))};
        return {{reinterpret_cast<const unsigned &>(pairs[0]), reinterpret_cast<const unsigned &>(pairs[1])}};
    }

    __device__ static float unscale(const sheaf_cone_task &task, int member)
    {
        return peaks(task).unscale(member) * SHEAF_CONE_HEADROOM;
    }

    /* Each sample is made in float16 and summed in float32. The whole warp must add together. */
    struct blend {
        __half2 sides;

        __device__ blend(float across, float weight)
            : sides(__floats2half2_rn(weight - across * weight, across * weight))
        {
        }

        __device__ void add(float (&sums)[MEMBERS], const quad_cell (&cells)[2][2], float up) const
        {
            const __half2 upper = __hmul2(sides, __float2half2_rn(up)), lower = __hsub2(sides, upper);
            __half2 samples[2];
#pragma unroll
            for (int pair = 0; pair < 2; pair++) {
                samples[pair] = __hmul2(__low2half2(lower), cells[0][0].pair(pair));
                samples[pair] = __hfma2(__high2half2(lower), cells[0][1].pair(pair), samples[pair]);
                samples[pair] = __hfma2(__low2half2(upper), cells[1][0].pair(pair), samples[pair]);
                samples[pair] = __hfma2(__high2half2(upper), cells[1][1].pair(pair), samples[pair]);
            }
            widen(sums, samples);
        }

        /* The same in the steps of a sloped cell. */
        struct pairs {
            __half2 first, second;
        };

        template <typename Cells>
        __device__ pairs level(Cells cells, int row) const
        {
            const quad_cell left = cells(row, 0), right = cells(row, 1);
            return {mix(sides, left.pair(0), right.pair(0)), mix(sides, left.pair(1), right.pair(1))};
        }

        /* A difference would round more. */
        __device__ static pairs toward(pairs, pairs other)
        {
            return other;
        }

        __device__ void add(float (&sums)[MEMBERS], pairs own, pairs other, float distance) const
        {
            const __half2 shares = __floats2half2_rn(distance, 1 - distance);
            __half2 samples[2] = {mix(shares, other.first, own.first), mix(shares, other.second, own.second)};
            widen(sums, samples);
        }

      private:
        __device__ static __half2 mix(__half2 shares, __half2 first, __half2 second)
        {
            return __hfma2(__high2half2(shares), second, __hmul2(__low2half2(shares), first));
        }

        /* Multiplying by the identity on a tensor core widens and adds all four in one instruction. */
        __device__ static void widen(float (&sums)[MEMBERS], __half2 (&samples)[2])
        {
            const int diagonal = sheaf_lane() / 4 - sheaf_lane() % 4 * 2;
            const unsigned identity = diagonal == 0 ? 0x3c00u : diagonal == 1 ? 0x3c000000u : 0;
            asm volatile(
                "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                : "r"(reinterpret_cast<unsigned &>(samples[0])), "r"(reinterpret_cast<unsigned &>(samples[1])),
                  "r"(identity));
        }
    };
};

template <typename Cell>
__host__ __device__ Cell *cone_cells(const sheaf_cone_task &task)
{
    return reinterpret_cast<Cell *>(static_cast<char *>(task.work) + PEAK_BYTES);
}

template <typename Cell>
__device__ void store_sum(const sheaf_cone_task &task, int member, int64_t index, float sum)
{
    float *target = task.output + member * task.part.output_stride + index;
    if (member < task.part.members)
        *target = __fmul_rn(sum, Cell::unscale(task, member)) + (task.part.adding ? *target : 0);
}

/* For single and quad cells, from cone_forward.cu and cone_back.cu. The bytes follow PEAK_BYTES. */
template <typename Cell>
int64_t cone_forward_bytes(sheaf_shape largest_input);
template <typename Cell>
sheaf_status cone_forward(sheaf_device *device, const sheaf_cone_task *task);
template <typename Cell>
int64_t cone_back_bytes(sheaf_footprint footprint, sheaf_shape largest_input);
template <typename Cell>
sheaf_status cone_back(sheaf_device *device, const sheaf_cone_task *task);
