/* The likelihood's kernels of fused.h, and its table. They call the steps' bodies, so steps.cu compiles them. */
#pragma once

#include "kernels/lgcp/transforms.cuh"

extern "C" {
#include "kernels/lgcp/likelihood_steps.h"
#include "kernels/lgcp/spectral_steps.h"
}

namespace
{

constexpr int CELL_THREADS = 128, MOST_THREADS = 1024;

/* A block's chunk of cells is as many as a warp can keep in registers. */
__host__ __device__ constexpr int chunk_of(int quads)
{
    return 8 * SHEAF_WARP / quads;
}

static_assert(chunk_of(4) >= SHEAF_LGCP_CHUNK, "the sums of these chunks must fit where the steps keep theirs");

/* Those of the block's chunk, which it also keeps. Beyond the last cell they give no mass. */
template <int QUADS>
__device__ void make_exponents(const sheaf_lgcp &work, sheaf_quad *exponents)
{
    constexpr int CHUNK = chunk_of(QUADS), ROUNDS = CHUNK * QUADS / CELL_THREADS;
    const int quad = threadIdx.x % QUADS, first = blockIdx.x * CHUNK + threadIdx.x / QUADS;
    sheaf_quad made[ROUNDS];
#pragma unroll
    for (int slot = 0; slot < 4; slot++) {
        const int field = 4 * quad + slot - 1;
        const bool used = field < work.fields;
        const float *values = field < 0 ? work.log_volumes : work.g + static_cast<int64_t>(field) * work.cells;
        const float scale = field >= 0 && used ? static_cast<float>(M_LOG2E) * work.blends[field].sigma : 1;
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) {
            const int cell = first + round * CHUNK / ROUNDS;
            made[round].lanes[slot] = scale * (used && cell < work.cells ? values[cell] : 0);
        }
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int cell = first + round * CHUNK / ROUNDS;
        if (quad == 0)
            made[round].lanes[0] =
                cell < work.cells ? sheaf_with_rasters(&work, cell, made[round].lanes[0]) : -INFINITY;
        exponents[round * CELL_THREADS + threadIdx.x] = made[round];
        if (cell < work.cells)
            work.exponents[static_cast<int64_t>(cell) * QUADS + quad] = made[round];
    }
}

/* Each warp holds all the chunk's cells, and takes its share of the groups. */
template <int QUADS>
__global__ __launch_bounds__(CELL_THREADS) void integrate_kernel(const __grid_constant__ sheaf_lgcp work)
{
    constexpr int CHUNK = chunk_of(QUADS), HELD = CHUNK / SHEAF_WARP, WARPS = CELL_THREADS / SHEAF_WARP;
    __shared__ sheaf_quad exponents[CHUNK * QUADS], rows[CELL_THREADS * QUADS];
    await_earlier_kernels();
    admit_next_kernel();
    sheaf_quad row[QUADS] = {}, cells[HELD][QUADS];
    if (threadIdx.x < work.groups)
        sheaf_load_quads(row, work.rows, threadIdx.x, QUADS);
    make_exponents<QUADS>(work, exponents);
    __syncthreads();
#pragma unroll
    for (int each = 0; each < HELD; each++)
        sheaf_load_quads(cells[each], exponents, each * SHEAF_WARP + sheaf_lane(), QUADS);

    for (int first = 0; first < work.groups; first += CELL_THREADS) {
        if (first > 0) {
            sheaf_load_quads(row, work.rows, min(first + static_cast<int>(threadIdx.x), work.groups - 1), QUADS);
            __syncthreads();
        }
        sheaf_load_quads(rows + threadIdx.x * QUADS, row, 0, QUADS);
        __syncthreads();
        /* Two groups at a time, so that each half of the warp has only one of them to add up. */
        const int count = min(CELL_THREADS, work.groups - first), side = sheaf_lane() / (SHEAF_WARP / 2);
#pragma unroll 2
        for (int group = 2 * sheaf_warp(); group < count; group += 2 * WARPS) {
            float sums[2] = {-0.f, -0.f};
#pragma unroll
            for (int which = 0; which < 2; which++) {
                sheaf_load_quads(row, rows, group + (which ^ side), QUADS);
#pragma unroll
                for (int each = 0; each < HELD; each++)
                    sums[which] += sheaf_cell_mass(row, cells[each], QUADS);
            }
            float sum = sums[0] + __shfl_xor_sync(SHEAF_ALL_LANES, sums[1], SHEAF_WARP / 2);
#pragma unroll
            for (int distance = SHEAF_WARP / 4; distance > 0; distance /= 2)
                sum += __shfl_xor_sync(SHEAF_ALL_LANES, sum, distance);
            if (sheaf_lane() % (SHEAF_WARP / 2) == 0) /* the last bundle has room for an odd group's partner */
                work.chunk_sums[static_cast<int64_t>(first + group + side) * work.chunks + blockIdx.x] = sum;
        }
    }
}

struct line_sum {
    sheaf_lgcp work;
    int columns;
};

template <double (*BODY)(const sheaf_lgcp *, sheaf_index), void (*FINISH)(const sheaf_lgcp *, sheaf_index, double)>
__global__ __launch_bounds__(MOST_THREADS) void sum_kernel(const __grid_constant__ line_sum sum)
{
    await_earlier_kernels();
    admit_next_kernel();
    const int line = blockIdx.x;
    double total = 0;
#pragma unroll 4
    for (int column = threadIdx.x; column < sum.columns; column += blockDim.x)
        total += BODY(&sum.work, {0, line, column});
    total = across_block(total);
    if (threadIdx.x == 0)
        FINISH(&sum.work, {0, line, 0}, total);
}

/* A SHEAF_LINE_SUM over {1, lines, columns}, as part of the relay. */
template <double (*BODY)(const sheaf_lgcp *, sheaf_index), void (*FINISH)(const sheaf_lgcp *, sheaf_index, double)>
sheaf_status add_lines(sheaf_device *device, const sheaf_lgcp *work, int lines, int columns, const char *action)
{
    const line_sum sum = {*work, columns};
    const int threads = sheaf_clamp(sheaf_round_up(columns, SHEAF_WARP), SHEAF_WARP, MOST_THREADS);
    return lines == 0 ? SHEAF_OK : launch_in_relay(device, sum_kernel<BODY, FINISH>, lines, threads, 0, &sum, action);
}

/* Hands out shared memory. */
struct shelf {
    char *room;

    template <typename Type>
    __device__ Type *take(int count)
    {
        Type *const place = reinterpret_cast<Type *>(room);
        room += sheaf_round_up(count * sizeof(Type), sizeof(double));
        return place;
    }

    template <typename Type>
    __device__ Type *copy(const Type *array, int count)
    {
        Type *const place = take<Type>(count);
#pragma unroll 1
        for (int index = threadIdx.x; index < count; index += blockDim.x)
            place[index] = array[index];
        return place;
    }
};

/* Three steps, each of which is a chain of loads that wait for each other. So they work in shared memory. */
__global__ __launch_bounds__(MOST_THREADS) void studies_kernel(const __grid_constant__ sheaf_lgcp given)
{
    constexpr int GROUP_LANES = 4;
    extern __shared__ double study_room[];
    shelf shelf = {reinterpret_cast<char *>(study_room)};
    sheaf_lgcp work = given;
    work.design = shelf.copy(work.design, work.studies * work.columns);
    work.points = shelf.copy(work.points, work.studies);
    work.first_studies = shelf.copy(work.first_studies, work.publications + 1);
    work.by_study = {shelf.copy(work.by_study.starts, work.studies + 1), shelf.copy(work.by_study.links, work.links)};
    work.by_group = {shelf.copy(work.by_group.starts, work.groups + 1), shelf.copy(work.by_group.links, work.links)};
    work.rates = shelf.take<double>(work.studies);
    work.expected = shelf.take<double>(work.studies);
    work.effects = work.effects ? shelf.take<double>(work.studies) : nullptr;
    await_earlier_kernels();
    admit_next_kernel();
    work.scalars = shelf.copy(work.scalars, work.columns);
    work.integrals = shelf.copy(work.integrals, work.groups);
    __syncthreads();
    for (int study = threadIdx.x; study < work.studies; study += blockDim.x) {
        sheaf_lgcp_expect_at(&work, {0, 0, study});
        given.expected[study] = work.expected[study];
    }
    __syncthreads();
    for (int publication = threadIdx.x; work.effects && publication < work.publications; publication += blockDim.x)
        sheaf_lgcp_weigh_at(&work, {0, 0, publication});
    __syncthreads();
    /* The last warps take beta, while the first take W. */
    for (int column = blockDim.x / SHEAF_WARP - 1 - sheaf_warp(); column < work.columns;
         column += blockDim.x / SHEAF_WARP) {
        double total = 0;
#pragma unroll 4
        for (int study = sheaf_lane(); study < work.studies; study += SHEAF_WARP)
            total += sheaf_lgcp_pull_at(&work, {0, column, study});
        total = across_warp<sheaf_add>(total);
        if (sheaf_lane() == 0)
            sheaf_keep_pull(&work, {0, column, 0}, total);
    }
    for (int task = threadIdx.x; task - sheaf_lane() < work.groups * GROUP_LANES; task += blockDim.x) {
        const int group = min(task / GROUP_LANES, work.groups - 1),
                  links = work.by_group.starts[group + 1] - work.by_group.starts[group];
        double total = 0;
        for (int link = task % GROUP_LANES; link < links; link += GROUP_LANES)
            total += sheaf_lgcp_pull_at(&work, {0, work.columns + group, link});
        for (int distance = GROUP_LANES / 2; distance > 0; distance /= 2)
            total += __shfl_xor_sync(SHEAF_ALL_LANES, total, distance);
        if (task == group * GROUP_LANES)
            sheaf_keep_pull(&work, {0, work.columns + group, 0}, total);
    }
}

/* A thread takes two cells. Only rasters need the residual of the count, which is slot 0. */
template <int QUADS, int FIRST_SLOT>
__global__ __launch_bounds__(CELL_THREADS) void residuals_kernel(const __grid_constant__ sheaf_lgcp work)
{
    __shared__ sheaf_quad rows[CELL_THREADS * QUADS], pulls[CELL_THREADS * QUADS]; /* the second is W times the row */
    const int own = 2 * CELL_THREADS * blockIdx.x + threadIdx.x;
    sheaf_quad row[QUADS], pull[QUADS], cells[2][QUADS];
    float left[2][4 * QUADS];
#pragma unroll
    for (int side = 0; side < 2; side++)
#pragma unroll
        for (int slot = FIRST_SLOT; slot < 4 * QUADS; slot++)
            left[side][slot] = work.counts[static_cast<int64_t>(min(slot, work.fields)) * work.cells +
                                           min(own + side * CELL_THREADS, work.cells - 1)];
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll
    for (int side = 0; side < 2; side++)
        sheaf_load_quads(cells[side], work.exponents, min(own + side * CELL_THREADS, work.cells - 1), QUADS);

    for (int first = 0; first < work.groups; first += CELL_THREADS) {
        sheaf_load_quads(row, work.rows, min(first + static_cast<int>(threadIdx.x), work.groups - 1), QUADS);
#pragma unroll
        for (int slot = 0; slot < 4 * QUADS; slot++)
            pull[slot / 4].lanes[slot % 4] = row[0].lanes[0] * (slot ? row[slot / 4].lanes[slot % 4] : 1);
        __syncthreads();
        sheaf_load_quads(rows + threadIdx.x * QUADS, row, 0, QUADS);
        sheaf_load_quads(pulls + threadIdx.x * QUADS, pull, 0, QUADS);
        __syncthreads();
        const int count = min(CELL_THREADS, work.groups - first);
#pragma unroll(8 / QUADS)
        for (int group = 0; group < count; group++) {
            sheaf_load_quads(row, rows, group, QUADS);
            sheaf_load_quads(pull, pulls, group, QUADS);
#pragma unroll
            for (int side = 0; side < 2; side++) {
                const float mass = sheaf_cell_mass(row, cells[side], QUADS);
#pragma unroll
                for (int slot = FIRST_SLOT; slot < 4 * QUADS; slot++)
                    left[side][slot] -= mass * pull[slot / 4].lanes[slot % 4];
            }
        }
    }
#pragma unroll
    for (int side = 0; side < 2; side++)
#pragma unroll
        for (int slot = FIRST_SLOT; slot < 4 * QUADS; slot++)
            if (slot <= work.fields && own + side * CELL_THREADS < work.cells)
                work.residuals[static_cast<int64_t>(slot) * work.cells + own + side * CELL_THREADS] = left[side][slot];
}

sheaf_status find_fields(sheaf_device *device, const sheaf_lgcp *work)
{
    SHEAF_CHECK(sheaf_colour_along_depth(device, work));
    return sheaf_planes_to_cells(device, work);
}

sheaf_status integrate(sheaf_device *device, const sheaf_lgcp *work)
{
    constexpr const char *ACTION = "integrate the intensities";
    const auto kernel = work->quads == 1   ? integrate_kernel<1>
                        : work->quads == 2 ? integrate_kernel<2>
                                           : integrate_kernel<4>;
    const int chunks = sheaf_blocks(work->cells, chunk_of(work->quads));
    SHEAF_CHECK(launch_in_relay(device, kernel, chunks, CELL_THREADS, 0, work, ACTION));
    return add_lines<sheaf_lgcp_add_chunks_at, sheaf_keep_integral>(device, work, work->groups, chunks, ACTION);
}

sheaf_status weigh_studies(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch_in_relay(device, studies_kernel, 1, MOST_THREADS, sheaf_study_bytes(work), work, "weigh the studies");
}

template <int QUADS>
sheaf_status find_residuals_of(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch_in_relay(device, work->rasters ? residuals_kernel<QUADS, 0> : residuals_kernel<QUADS, 1>,
                           sheaf_blocks(work->cells, 2 * CELL_THREADS), CELL_THREADS, 0, work, "find the residuals");
}

sheaf_status find_residuals(sheaf_device *device, const sheaf_lgcp *work)
{
    return (work->quads == 1   ? find_residuals_of<1>
            : work->quads == 2 ? find_residuals_of<2>
                               : find_residuals_of<4>)(device, work);
}

sheaf_status move(sheaf_device *device, const sheaf_lgcp *work)
{
    SHEAF_CHECK(sheaf_move_along_depth(device, work));
    return add_lines<sheaf_lgcp_move_scalars_at, sheaf_move_scalar>(
        device, work, work->columns + work->rasters + 2 * work->fields, sheaf_most_terms(work), "move the scalars");
}

} // namespace

const sheaf_lgcp_fused_ops sheaf_lgcp_fused = {
    .plan = sheaf_plan_volume,
    .find_fields = find_fields,
    .integrate = integrate,
    .weigh_studies = weigh_studies,
    .find_residuals = find_residuals,
    .transform_residuals = sheaf_cells_to_planes,
    .move = move,
};
