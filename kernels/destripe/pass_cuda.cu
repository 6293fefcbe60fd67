/* A thread walks down WIDTH columns of a strip. In a band, the stripes and the divergence never leave its registers. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/destripe/pass.h"
}

#include <type_traits>

constexpr int WARPS = 4, TERMS = SHEAF_STRIP_TERMS, AT_ONCE = SHEAF_ROWS_AT_ONCE;

/* Neighbours that are loaded and stored as one. */
template <typename Value, int COUNT>
struct alignas(sizeof(Value) * COUNT) pack {
    Value values[COUNT];

    __device__ Value &operator[](int index)
    {
        return values[index];
    }

    /* From memory that the kernel does not write. */
    __device__ static pack load(const Value *place)
    {
        using word =
            std::conditional_t<sizeof(pack) == 4, float, std::conditional_t<sizeof(pack) == 8, float2, float4>>;
        const word loaded = __ldg(reinterpret_cast<const word *>(place));
        pack result;
        memcpy(&result, &loaded, sizeof result);
        return result;
    }

    __device__ void store(Value *place) const
    {
        *reinterpret_cast<pack *>(place) = *this;
    }
};

struct alignas(16) basis_row {
    float terms[TERMS];
};

template <int WIDTH>
struct band_columns {
    using values = pack<float, WIDTH>;
    static constexpr int LEAD = 0; /* rows above the strip that it must go through */
    static constexpr int BLOCKS_AT_ONCE = WIDTH == 1 ? 5 : 3;
    const basis_row *basis;
    float *moments;
    int pitch;
    values coefficients[TERMS], sums[TERMS] = {};

    __device__ band_columns(const sheaf_stripe_pass &pass, int64_t start, int strip, const basis_row *rows)
        : basis(rows), pitch(pass.pitch)
    {
        start += static_cast<int64_t>(strip) * TERMS * pitch;
        moments = pass.divergence + start;
        for (int term = 0; term < TERMS; term++)
            coefficients[term] = values::load(pass.stripes + start + term * pitch);
    }

    __device__ values fetch(int) const
    {
        return {};
    }

    __device__ values destriped(int step, values pixels, values)
    {
        const basis_row row = basis[step];
        for (int column = 0; column < WIDTH; column++) {
            float stripe = 0;
            for (int term = 0; term < TERMS; term++)
                stripe += row.terms[term] * coefficients[term][column];
            pixels[column] -= stripe;
        }
        return pixels;
    }

    __device__ void put(int step, int, values divergence, bool)
    {
        const basis_row row = basis[step];
        for (int term = 0; term < TERMS; term++)
            for (int column = 0; column < WIDTH; column++)
                sums[term][column] += row.terms[term] * divergence[column];
    }

    /* The sum is linear, so the strip adds its own part of the row below. */
    __device__ void finish(int steps, values below, bool own)
    {
        put(steps, 0, below, own);
        for (int term = 0; own && term < TERMS; term++)
            sums[term].store(moments + term * pitch);
    }
};

/* With its lead, a strip is as many rows as are loaded at once. */
template <int WIDTH>
struct plain_columns {
    using values = pack<float, WIDTH>;
    static constexpr int LEAD = 1, BLOCKS_AT_ONCE = 8 / WIDTH;
    const float *stripes;
    float *divergences;
    int pitch;

    __device__ plain_columns(const sheaf_stripe_pass &pass, int64_t start, int, const basis_row *)
        : stripes(settled(pass.stripes + start)), divergences(const_cast<float *>(settled(pass.divergence + start))),
          pitch(pass.pitch)
    {
    }

    __device__ values fetch(int row) const
    {
        return values::load(stripes + row * pitch);
    }

    __device__ values destriped(int, values pixels, values fetched) const
    {
        for (int column = 0; column < WIDTH; column++)
            pixels[column] -= fetched[column];
        return pixels;
    }

    __device__ void put(int, int row, values divergence, bool stores)
    {
        if (stores)
            divergence.store(divergences + row * pitch);
    }

    __device__ void finish(int, values, bool)
    {
    }
};

template <int WIDTH>
struct loaded_rows {
    pack<float, WIDTH> pixels[AT_ONCE], fetched[AT_ONCE]; /* of the row below */
    pack<sheaf_pair, WIDTH> duals[AT_ONCE];
};

/* Steps the duals of a row, and returns its divergence. `above` has the q.y of the row above, and is left with this
 * row's. A seam is 0, or NaN at a free boundary. */
template <int WIDTH>
__device__ __forceinline__ pack<float, WIDTH>
advance_row(const sheaf_stripe_pass &pass, pack<float, WIDTH> here, pack<float, WIDTH> below, sheaf_pair seams,
            pack<sheaf_pair, WIDTH> &duals, pack<float, WIDTH> &above, bool measures, sheaf_pair &sums)
{
    const float beyond = __shfl_down_sync(SHEAF_ALL_LANES, here[0], 1) + seams.x;
    sheaf_pair q[WIDTH];
    for (int column = 0; column < WIDTH; column++) {
        const sheaf_pair gradient = {sheaf_or_zero((column + 1 < WIDTH ? here[column + 1] : beyond) - here[column]),
                                     sheaf_or_zero(below[column] - here[column] + seams.y)};
        q[column] = sheaf_dual_step(&duals[column], gradient, pass.gain, pass.relaxation);
        if (measures) {
            const sheaf_pair terms = sheaf_slack_and_length(gradient, q[column]);
            sums = {sums.x + terms.x, sums.y + terms.y};
        }
    }
    const float before = __shfl_up_sync(SHEAF_ALL_LANES, q[WIDTH - 1].x, 1);
    pack<float, WIDTH> divergence;
    for (int column = 0; column < WIDTH; column++) {
        divergence[column] = (column > 0 ? q[column - 1].x : before) - q[column].x + above[column] - q[column].y;
        above[column] = q[column].y;
    }
    return divergence;
}

template <template <int> typename Columns, int WIDTH, bool MEASURES>
__global__ void __launch_bounds__(WARPS *SHEAF_WARP, Columns<WIDTH>::BLOCKS_AT_ONCE)
    pass_kernel(const __grid_constant__ sheaf_stripe_pass pass)
{
    using values = pack<float, WIDTH>;
    constexpr int LEAD = Columns<WIDTH>::LEAD;
    __shared__ basis_row basis[LEAD ? 1 : SHEAF_MOST_STRIP_ROWS + 1];
    if (!LEAD) {
        for (int index = threadIdx.x; index < (pass.strip_rows + 1) * TERMS; index += blockDim.x)
            basis[index / TERMS].terms[index % TERMS] = pass.basis[index];
        __syncthreads();
    }
    /* A warp takes a patch, which is a tile of a strip. Those left over go through the last strip, and store nothing.
     */
    const int rows = pass.rows, columns = pass.columns, patches = pass.strips * pass.tiles,
              patch = blockIdx.x * WARPS + sheaf_warp();
    const int strip = __shfl_sync(SHEAF_ALL_LANES, min(patch, patches - 1) / pass.tiles, 0); /* known to be uniform */
    const int place = (patch % pass.tiles * SHEAF_CUDA_TILE + sheaf_lane() - 1) * WIDTH;
    const int x = place < 0 ? columns - WIDTH : place < columns ? place : 0;
    const int top = strip * pass.strip_rows - LEAD, most_steps = LEAD ? AT_ONCE : pass.strip_rows,
              steps = min(most_steps, rows - top);
    const bool own = patch < patches && sheaf_lane() > 0 && sheaf_lane() <= SHEAF_CUDA_TILE && place < columns;
    Columns<WIDTH> walked(pass, blockIdx.y * pass.stride + x, strip, basis);
    if (pass.states[blockIdx.y].stage != SHEAF_SOLVING) {
        for (int step = 1; LEAD && step < steps; step++)
            walked.put(step, top + step, {}, own);
        return walked.finish(steps, {}, own);
    }

    const int64_t start = static_cast<int64_t>(blockIdx.y) * rows * columns + x;
    const float *image = settled(pass.images + start);
    const sheaf_pair *dual = settled(pass.dual + start);
    sheaf_pair *next_dual = const_cast<sheaf_pair *>(settled(pass.next_dual + start));
    const auto load = [&](int first) {
        loaded_rows<WIDTH> loaded;
#pragma unroll
        for (int index = 0; index < AT_ONCE; index++) {
            const int row = min(top + first + index, rows - 1), next = row + 1 == rows ? 0 : row + 1;
            loaded.pixels[index] = values::load(image + next * columns);
            loaded.fetched[index] = walked.fetch(next);
            loaded.duals[index] = pack<sheaf_pair, WIDTH>::load(dual + (row < 0 ? rows - 1 : row) * columns);
        }
        return loaded;
    };
    const float seam = pass.free_boundary ? NAN : 0, right_seam = x + WIDTH == columns ? seam : 0;
    const int first_row = top < 0 ? rows - 1 : top;
    values here = walked.destriped(0, values::load(image + first_row * columns), walked.fetch(first_row)), above = {};
    loaded_rows<WIDTH> coming = load(0);
    sheaf_pair sums = {0, 0};
    for (int first = 0; first < most_steps; first += AT_ONCE) {
        loaded_rows<WIDTH> loaded = coming;
        if (!LEAD)
            __syncthreads(); /* memory is quicker when neighbours ask for the same rows together */
        if (first + AT_ONCE < steps)
            coming = load(first + AT_ONCE);
#pragma unroll
        for (int index = 0; index < AT_ONCE; index++) {
            const int step = first + index, row = top + step;
            if (step >= steps)
                continue;
            const bool stores = own && step >= LEAD;
            const values below = walked.destriped(step + 1, loaded.pixels[index], loaded.fetched[index]);
            const sheaf_pair seams = {right_seam, row < 0 || row + 1 == rows ? seam : 0};
            walked.put(step, row,
                       advance_row(pass, here, below, seams, loaded.duals[index], above, MEASURES && stores, sums),
                       stores);
            if (stores)
                loaded.duals[index].store(next_dual + row * columns);
            here = below;
        }
    }
    walked.finish(steps, above, own);
    if (!MEASURES || patch >= patches)
        return;
    sums = {static_cast<float>(across_warp<sheaf_add>(sums.x)), static_cast<float>(across_warp<sheaf_add>(sums.y))};
    if (sheaf_lane() == 0)
        pass.sums[static_cast<int64_t>(blockIdx.y) * patches + patch] = sums;
}

template <int WIDTH, bool MEASURES>
static auto kernel_for(const sheaf_stripe_pass *pass)
{
    return pass->basis ? pass_kernel<band_columns, WIDTH, MEASURES> : pass_kernel<plain_columns, WIDTH, MEASURES>;
}

sheaf_status sheaf_stripe_pass_cuda(sheaf_device *device, const sheaf_stripe_pass *pass)
{
    const auto narrow = pass->measures ? kernel_for<1, true>(pass) : kernel_for<1, false>(pass);
    const auto wide = pass->measures ? kernel_for<2, true>(pass) : kernel_for<2, false>(pass);
    const auto kernel = sheaf_lane_columns(pass->columns) == 1 ? narrow : wide;
    kernel<<<dim3(sheaf_blocks(pass->strips * pass->tiles, WARPS), pass->count), WARPS * SHEAF_WARP, 0,
             sheaf_stream(device)>>>(*pass);
    return sheaf_launched("pass over the images");
}
