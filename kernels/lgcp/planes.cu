/* The transforms within a plane, between its half spectrum and its cells. A block holds one plane of one field. Rows y
 * and y + pairs are the real and the imaginary part of one line along x. */
#include "kernels/lgcp/transforms.cuh"

namespace
{

/* A block's shared memory, and its part of the arrays. */
struct plane {
    sheaf_radices across, down; /* x and y */
    int length, width, pitch, pairs, pair_pitch;
    float2 *across_roots, *down_roots, *half_spectra;
    float2 *paired_rows; /* and one more, of zeros, for the rows beyond them */
    float2 *spectrum;
    int field, z;

    __device__ plane(const sheaf_lgcp &work, float2 *room)
        : across(work.volume.axes[0]), down(work.volume.axes[1]), length(work.torus[0]), width(length / 2 + 1),
          pitch(width | 1), pairs(work.volume.pairs), pair_pitch(work.volume.pair_pitch), across_roots(room),
          down_roots(across_roots + length), half_spectra(down_roots + work.torus[1]),
          paired_rows(half_spectra + work.torus[1] * pitch),
          spectrum(settled_modes(work.spectra + blockIdx.x * work.plane_modes)), field(blockIdx.x % work.fields),
          z(blockIdx.x / work.fields)
    {
    }

    __device__ float2 &mode(int x, int c, int d) const
    {
        return spectrum[c * width + x + d * (down.outer * width)];
    }

    __device__ float2 &in_column(int x, int major, int minor) const
    {
        return half_spectra[(major * down.inner + minor) * pitch + x];
    }

    __device__ float2 &in_pair(int pair, int major, int minor) const
    {
        return paired_rows[pair * pair_pitch + major * (across.inner | 1) + minor];
    }

    __device__ float &cell_at(int place) const
    {
        return reinterpret_cast<float *>(paired_rows)[place];
    }

    /* A pair's transform, from the half spectra of its rows. */
    __device__ float2 joined(int pair, int frequency) const
    {
        const float2 *first = half_spectra + pair * pitch + min(frequency, length - frequency);
        const float2 real = *first, imaginary = first[pairs * pitch];
        const float sign = frequency < width ? 1 : -1;
        return {real.x - sign * imaginary.y, imaginary.x + sign * real.y};
    }

    /* Twice a row's half spectrum, from its pair's transform at the places of a frequency and of its mirror image. */
    __device__ float2 parted(int y, int x) const
    {
        const float2 *row = paired_rows + min(y < pairs ? y : y - pairs, pairs) * pair_pitch;
        const float2 own = row[place_of_frequency(across, x, across.inner | 1)],
                     image = row[place_of_frequency(across, mirrored(x, length), across.inner | 1)];
        const float2 sum = own + image, difference = own - image;
        return {y < pairs ? sum.x : sum.y, y < pairs ? difference.y : -difference.x};
    }
};

int plane_bytes(const int torus[3], const sheaf_lgcp_volume *volume)
{
    return sizeof(float2) *
           (torus[0] + torus[1] + torus[1] * ((torus[0] / 2 + 1) | 1) + (volume->pairs + 1) * volume->pair_pitch);
}

constexpr int THREADS = 512;
constexpr int CELLS_TOGETHER = 8; /* whose loads a thread has in flight */

__global__ __launch_bounds__(THREADS, 2) void to_cells_kernel(const __grid_constant__ sheaf_lgcp work)
{
    extern __shared__ float2 room[];
    const plane own(work, room);
    const sheaf_radices across = own.across, down = own.down;
    const int first = work.volume.first_cells[own.z] + threadIdx.x, end = work.volume.first_cells[own.z + 1];
    make_roots<true>(work.torus[0], own.across_roots);
    make_roots<true>(work.torus[1], own.down_roots);
    await_earlier_kernels();

    pass<true>(
        down.inner, down.outer, own.width, nullptr, [&](int x, int c, int d) { return own.mode(x, c, d); },
        [&](int x, int c, int b, float2 result) { own.in_column(x, c, b) = result; });
    __syncthreads();
    /* The first and the last column are real but for rounding, which must not pass to the other row of a pair. */
    pass<true>(
        down.outer, down.inner, own.width, own.down_roots, [&](int x, int b, int c) { return own.in_column(x, c, b); },
        [&](int x, int b, int a, float2 result) {
            own.in_column(x, a, b) = {result.x, x > 0 && x < own.width - 1 ? result.y : 0};
        });
    __syncthreads();
    pass<true>(
        across.inner, across.outer, own.pairs, nullptr,
        [&](int pair, int c, int d) { return own.joined(pair, c + across.outer * d); },
        [&](int pair, int c, int b, float2 result) { own.in_pair(pair, c, b) = result; });
    __syncthreads();
    pass<true>(
        across.outer, across.inner, own.pairs, own.across_roots,
        [&](int pair, int b, int c) { return own.in_pair(pair, c, b); },
        [&](int pair, int b, int a, float2 result) { own.in_pair(pair, a, b) = result; });
    __syncthreads();

    float *g = work.g + static_cast<int64_t>(own.field) * work.cells;
    for (int start = first; start < end; start += CELLS_TOGETHER * THREADS) {
        int places[CELLS_TOGETHER];
#pragma unroll
        for (int each = 0; each < CELLS_TOGETHER; each++)
            places[each] = work.places[min(start + each * THREADS, end - 1)];
#pragma unroll
        for (int each = 0; each < CELLS_TOGETHER; each++)
            if (start + each * THREADS < end)
                g[start + each * THREADS] = own.cell_at(places[each]);
    }
}

__global__ __launch_bounds__(THREADS, 2) void from_cells_kernel(const __grid_constant__ sheaf_lgcp work)
{
    extern __shared__ float2 room[];
    const plane own(work, room);
    const sheaf_radices across = own.across, down = own.down;
    const int first = work.volume.first_cells[own.z] + threadIdx.x, end = work.volume.first_cells[own.z + 1];
    make_roots<false>(work.torus[0], own.across_roots);
    make_roots<false>(work.torus[1], own.down_roots);
    for (int index = threadIdx.x; index < (own.pairs + 1) * own.pair_pitch; index += THREADS)
        own.paired_rows[index] = {};
    __syncthreads();
    await_earlier_kernels();
    admit_next_kernel();

    const float *g = settled(work.g + static_cast<int64_t>(own.field) * work.cells),
                *residuals = settled(work.residuals + static_cast<int64_t>(1 + own.field) * work.cells);
    double cell_term = 0;
    for (int start = first; start < end; start += CELLS_TOGETHER * THREADS) {
        int places[CELLS_TOGETHER];
        float left[CELLS_TOGETHER], fields[CELLS_TOGETHER];
#pragma unroll
        for (int each = 0; each < CELLS_TOGETHER; each++) {
            const unsigned cell = min(start + each * THREADS, end - 1);
            places[each] = work.places[cell], left[each] = residuals[cell], fields[each] = g[cell];
        }
#pragma unroll
        for (int each = 0; each < CELLS_TOGETHER; each++)
            if (start + each * THREADS < end) {
                own.cell_at(places[each]) = left[each] / 2; /* parting the rows doubles them */
                cell_term += left[each] * fields[each];
            }
    }
    cell_term = across_block(cell_term); /* which is also a barrier */
    if (threadIdx.x == 0)
        work.cell_terms[work.rasters * work.cell_lines + own.field * work.sigma_parts + own.z] = cell_term;

    pass<false>(
        across.outer, across.inner, own.pairs, nullptr, [&](int pair, int b, int a) { return own.in_pair(pair, a, b); },
        [&](int pair, int b, int c, float2 result) { own.in_pair(pair, c, b) = result; });
    __syncthreads();
    pass<false>(
        across.inner, across.outer, own.pairs, own.across_roots,
        [&](int pair, int c, int b) { return own.in_pair(pair, c, b); },
        [&](int pair, int c, int d, float2 result) { own.in_pair(pair, c, d) = result; });
    __syncthreads();
    pass<false>(
        down.outer, down.inner, own.width, nullptr,
        [&](int x, int b, int a) { return own.parted(a * down.inner + b, x); },
        [&](int x, int b, int c, float2 result) { own.in_column(x, c, b) = result; });
    __syncthreads();
    pass<false>(
        down.inner, down.outer, own.width, own.down_roots, [&](int x, int c, int b) { return own.in_column(x, c, b); },
        [&](int x, int c, int d, float2 result) { own.mode(x, c, d) = result; });
}

/* Into radices as near each other as can be. */
bool factor(int length, sheaf_radices *axis)
{
    for (int inner = 2; inner <= WIDEST_RADIX; inner++) {
        const int outer = length / inner;
        if (outer * inner == length && outer <= inner && is_radix(outer) && is_radix(inner)) {
            *axis = {outer, inner, static_cast<int>(sheaf_ceil_div(1 << 16, outer))};
            return true;
        }
    }
    return false;
}

sheaf_status launch(sheaf_device *device, void (*kernel)(sheaf_lgcp), const sheaf_lgcp *work)
{
    return launch_in_relay(device, kernel, work->volume.planes * work->fields, THREADS,
                           plane_bytes(work->torus, &work->volume), work, "transform the fields' planes");
}

} // namespace

bool sheaf_plan_volume(const sheaf_device *device, const int torus[3], const int box[3], sheaf_lgcp_volume *volume)
{
    constexpr int FOR_TOTALS = 1024;
    for (int axis = 0; axis < 3; axis++)
        if (!factor(torus[axis], volume->axes + axis))
            return false;
    volume->planes = box[2];
    volume->pairs = (box[1] + 1) / 2;
    volume->pair_pitch = volume->axes[0].outer * (volume->axes[0].inner | 1) | 1;
    return sheaf_max(plane_bytes(torus, volume), tile_bytes(torus[2])) + FOR_TOTALS <= sheaf_shared_limit(device);
}

sheaf_status sheaf_planes_to_cells(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch(device, to_cells_kernel, work);
}

sheaf_status sheaf_cells_to_planes(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch(device, from_cells_kernel, work);
}
