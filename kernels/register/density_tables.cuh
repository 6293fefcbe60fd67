/* The steps from a histogram's counts to its pulls, in one kernel: each takes less time than a launch. A block takes a
 * line, and a thread a column. */
#pragma once

#include <cooperative_groups.h>

constexpr int TABLE_THREADS = (SHEAF_MOST_BINS + 2 * SHEAF_MOST_REACH + SHEAF_WARP - 1) / SHEAF_WARP * SHEAF_WARP;

template <void (*BODY)(const sheaf_density *, sheaf_index)>
__device__ void map_table(const sheaf_density &work, int lines, int columns)
{
    for (int line = blockIdx.x; line < lines && threadIdx.x < columns; line += gridDim.x)
        BODY(&work, {0, line, static_cast<int>(threadIdx.x)});
}

template <double (*BODY)(const sheaf_density *, sheaf_index),
          void (*FINISH)(const sheaf_density *, sheaf_index, double)>
__device__ void sum_table_lines(const sheaf_density &work, int lines, int columns)
{
    for (int line = blockIdx.x; line < lines; line += gridDim.x) {
        const double total =
            across_block(threadIdx.x < columns ? BODY(&work, {0, line, static_cast<int>(threadIdx.x)}) : 0);
        if (threadIdx.x == 0)
            FINISH(&work, {0, line, 0}, total);
        __syncthreads();
    }
}

static __global__ void __launch_bounds__(TABLE_THREADS) tables_kernel(const __grid_constant__ sheaf_density work)
{
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    sum_table_lines<sheaf_density_blur_warped_at, sheaf_keep_line_count>(work, work.bins, work.padded);
    grid.sync();
    sum_table_lines<sheaf_density_blur_fixed_at, sheaf_keep_marginal>(work, work.padded + 1, work.padded);
    grid.sync();
    sum_table_lines<sheaf_density_score_at, sheaf_score_line>(work, work.padded, work.padded);
    grid.sync();
    map_table<sheaf_density_slope_at>(work, work.bins, work.padded);
    __syncthreads(); /* a line of pulls needs only its own slopes */
    map_table<sheaf_density_tabulate_at>(work, work.bins, work.bins);
}

sheaf_status sheaf_density_tables_cuda(sheaf_device *device, const sheaf_density *density)
{
    const int threads = sheaf_round_up(density->padded, SHEAF_WARP);
    int at_once = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&at_once, tables_kernel, threads, 0);
    const unsigned blocks = sheaf_min(density->padded + 1, at_once * sheaf_processors(device));
    void *arguments[] = {const_cast<sheaf_density *>(density)};
    return sheaf_cuda_check(cudaLaunchCooperativeKernel<decltype(tables_kernel)>(tables_kernel, blocks, threads,
                                                                                 arguments, 0, sheaf_stream(device)),
                            "tabulate pulls");
}
