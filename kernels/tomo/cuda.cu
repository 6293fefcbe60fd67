#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/ops.h"
}

namespace
{
__global__ void calibrate_kernel(sheaf_calibration calibration, int64_t pixels, sheaf_response *responses)
{
    const int64_t pixel = sheaf_thread_index();
    if (pixel < pixels)
        responses[pixel] = sheaf_calibrate(&calibration, pixel);
}

sheaf_status calibrate(sheaf_device *device, const sheaf_calibration *calibration, sheaf_response *responses)
{
    const int64_t pixels = static_cast<int64_t>(calibration->slices) * calibration->columns;
    calibrate_kernel<<<sheaf_blocks(pixels), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*calibration, pixels, responses);
    return sheaf_launched("average flats and darks");
}

/* A block for each line (x) of each slice (y). */
dim3 line_blocks(sheaf_slab slab)
{
    return dim3(sheaf_max(slab.lines, 1), slab.slices);
}

__device__ void count(int64_t *tallies, int tally)
{
    if (tally != SHEAF_UNTOUCHED)
        atomicAdd(reinterpret_cast<unsigned long long *>(tallies) + blockIdx.y * SHEAF_TALLIES + tally, 1ull);
}

__global__ void correct_kernel(sheaf_frames frames, float *corrected, int64_t *tallies)
{
    const int line = blockIdx.x, slice = blockIdx.y;
    for (int column = threadIdx.x; line < frames.slab.lines && column < frames.slab.columns; column += blockDim.x) {
        int tally;
        corrected[sheaf_slab_line(frames.slab, slice, line) + column] =
            sheaf_frames_correct(&frames, slice, line, column, &tally);
        count(tallies, tally);
    }
}

sheaf_status correct(sheaf_device *device, const sheaf_frames *frames, float *corrected, int64_t *tallies)
{
    correct_kernel<<<line_blocks(frames->slab), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*frames, corrected, tallies);
    return sheaf_launched("correct frames");
}

__global__ void narrow_kernel(const float *values, sheaf_slab slab, uint16_t *halves, int64_t *tallies)
{
    const int64_t first = sheaf_slab_line(slab, blockIdx.y, blockIdx.x);
    for (int column = threadIdx.x; blockIdx.x < slab.lines && column < slab.columns; column += blockDim.x) {
        int tally;
        halves[first + column] = sheaf_saturate_float16(values[first + column], &tally);
        count(tallies, tally);
    }
}

sheaf_status narrow(sheaf_device *device, const float *values, sheaf_slab slab, uint16_t *halves, int64_t *tallies)
{
    narrow_kernel<<<line_blocks(slab), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(values, slab, halves, tallies);
    return sheaf_launched("round to float16");
}

/* The ramp's kernels have a block for each row. */
__device__ float2 *block_row(const sheaf_ramp_rows &rows)
{
    return reinterpret_cast<float2 *>(rows.rows) + static_cast<int64_t>(blockIdx.x) * rows.length;
}

__global__ void pad_kernel(sheaf_ramp_rows rows)
{
    const float *even = sheaf_ramp_line(&rows, blockIdx.x, 0), *odd = sheaf_ramp_line(&rows, blockIdx.x, 1);
    for (int index = threadIdx.x; index < rows.length; index += blockDim.x)
        block_row(rows)[index] = {sheaf_ramp_padded(&rows, even, index), sheaf_ramp_padded(&rows, odd, index)};
}

__global__ void shape_kernel(sheaf_ramp_rows rows)
{
    for (int index = threadIdx.x; index < rows.length; index += blockDim.x) {
        float2 &value = block_row(rows)[index];
        value = {value.x * rows.response[index], value.y * rows.response[index]};
    }
}

__global__ void crop_kernel(sheaf_ramp_rows rows)
{
    float *even = sheaf_ramp_line(&rows, blockIdx.x, 0), *odd = sheaf_ramp_line(&rows, blockIdx.x, 1);
    const float *weights = rows.weights + sheaf_ramp_view(&rows, blockIdx.x, 0);
    for (int index = threadIdx.x; even && index < rows.slab.columns; index += blockDim.x) {
        const float2 value = block_row(rows)[index];
        even[index] = weights[0] * value.x;
        if (odd)
            odd[index] = weights[1] * value.y;
    }
}

template <void (*KERNEL)(sheaf_ramp_rows)>
sheaf_status each_row(sheaf_device *device, const sheaf_ramp_rows *rows)
{
    KERNEL<<<rows->count, SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*rows);
    return sheaf_launched("filter views");
}
} // namespace

const sheaf_tomo_ops sheaf_tomo_cuda = {
    calibrate, correct, narrow, each_row<pad_kernel>, each_row<shape_kernel>, each_row<crop_kernel>,
};
