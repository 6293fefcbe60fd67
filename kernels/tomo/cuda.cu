#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/noise.h"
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

__device__ void count(sheaf_tallies tallies, int tally)
{
    if (int64_t *counter = sheaf_tally_at(tallies, blockIdx.y, tally))
        atomicAdd(reinterpret_cast<unsigned long long *>(counter), 1ull);
}

__global__ void correct_kernel(sheaf_frames frames, float *corrected, sheaf_tallies tallies)
{
    const int line = blockIdx.x, slice = blockIdx.y;
    for (int column = threadIdx.x; line < frames.slab.lines && column < frames.slab.columns; column += blockDim.x) {
        int tally;
        corrected[sheaf_slab_line(frames.slab, slice, line) + column] =
            sheaf_frames_correct(&frames, slice, line, column, &tally);
        count(tallies, tally);
    }
}

sheaf_status correct(sheaf_device *device, const sheaf_frames *frames, float *corrected, sheaf_tallies tallies)
{
    correct_kernel<<<line_blocks(frames->slab), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*frames, corrected, tallies);
    return sheaf_launched("correct frames");
}

__global__ void noise_kernel(sheaf_noise noise, float *values, sheaf_slab slab, sheaf_tallies tallies)
{
    values += sheaf_slab_line(slab, blockIdx.y, blockIdx.x);
    for (int column = threadIdx.x; blockIdx.x < slab.lines && column < slab.columns; column += blockDim.x) {
        int tally;
        values[column] = sheaf_noisy(&noise, values[column], blockIdx.y, blockIdx.x, column, &tally);
        count(tallies, tally);
    }
}

sheaf_status add_noise(sheaf_device *device, const sheaf_noise *noise, float *values, sheaf_slab slab,
                       sheaf_tallies tallies)
{
    noise_kernel<<<line_blocks(slab), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*noise, values, slab, tallies);
    return sheaf_launched("add noise");
}

__global__ void narrow_kernel(const float *values, sheaf_slab slab, uint16_t *halves, sheaf_tallies tallies)
{
    const int64_t first = sheaf_slab_line(slab, blockIdx.y, blockIdx.x);
    for (int column = threadIdx.x; blockIdx.x < slab.lines && column < slab.columns; column += blockDim.x) {
        int tally;
        halves[first + column] = sheaf_saturate_float16(values[first + column], &tally);
        count(tallies, tally);
    }
}

sheaf_status narrow(sheaf_device *device, const float *values, sheaf_slab slab, uint16_t *halves, sheaf_tallies tallies)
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
    const sheaf_ramp_line even = sheaf_ramp_line_of(&rows, blockIdx.x, 0),
                          odd = sheaf_ramp_line_of(&rows, blockIdx.x, 1);
    for (int index = threadIdx.x; index < rows.length; index += blockDim.x)
        block_row(rows)[index] = {sheaf_ramp_padded(&rows, &even, index), sheaf_ramp_padded(&rows, &odd, index)};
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
    const sheaf_ramp_line even = sheaf_ramp_line_of(&rows, blockIdx.x, 0),
                          odd = sheaf_ramp_line_of(&rows, blockIdx.x, 1);
    for (int index = threadIdx.x; even.output && index < rows.wide_bins; index += blockDim.x) {
        const float2 value = block_row(rows)[index];
        even.output[index] = even.weight * value.x;
        if (odd.output)
            odd.output[index] = odd.weight * value.y;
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
    calibrate, correct, add_noise, narrow, each_row<pad_kernel>, each_row<shape_kernel>, each_row<crop_kernel>,
};
