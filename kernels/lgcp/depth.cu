/* The transforms along z, with the work on the modes. A block takes a tile of neighbouring lines of one field. */
#include "kernels/lgcp/transforms.cuh"

namespace
{

/* Small blocks, so that a large card holds all of a brain's at once. */
constexpr int TILE = SHEAF_LGCP_TILE, ROWS = 6, THREADS = TILE * ROWS, RESIDENT_BLOCKS = 5;

/* A thread's line. Threads beyond the plane follow its last line, and store nothing. */
struct depth_line {
    bool inside;
    int length, first, stride; /* among the modes */
    int octant;                /* of its first mode */
    float weight;

    __device__ explicit depth_line(const sheaf_lgcp &work)
    {
        const int own = blockIdx.x * TILE + threadIdx.x, mode = min(own, work.plane_modes - 1);
        const int width = work.torus[0] / 2 + 1, y = mode / width, x = mode % width;
        inside = own == mode;
        length = work.torus[2];
        first = blockIdx.y * work.plane_modes + mode;
        stride = work.fields * work.plane_modes;
        octant = min(y, work.torus[1] - y) * width + x;
        weight = x > 0 && x < width - 1 ? 2 : 1;
    }

    __device__ unsigned at(int z) const
    {
        return first + z * stride;
    }
};

/* A frequency up to the middle and its mirror image, which share an eigenvalue. Loads beyond the middle repeat it. */
struct mirror_pair {
    int z[2];
    sheaf_pair lower, upper, q[2];

    __device__ void load(const sheaf_lgcp &work, const depth_line &line, int node, int frequency)
    {
        z[0] = min(frequency, line.length / 2), z[1] = mirrored(z[0], line.length);
        const sheaf_pair *entry = work.table + static_cast<int64_t>(node) * work.octant + line.octant;
        lower = entry[z[0] * work.octant_plane], upper = entry[z[0] * work.octant_plane + work.octant];
        q[0] = work.q[line.at(z[0])], q[1] = work.q[line.at(z[1])];
    }
};

/* The sum for the gradient by log rho is by Parseval's theorem. */
__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void move_kernel(const __grid_constant__ sheaf_lgcp work)
{
    constexpr int TOGETHER = 2; /* pairs whose loads are in flight */
    extern __shared__ float2 roots[];
    const sheaf_radices axis = work.volume.axes[2];
    const depth_line line(work);
    float2 *const values = roots + line.length + threadIdx.x;
    const auto value = [&](int major, int minor) -> float2 & { return values[(major * axis.inner + minor) * TILE]; };
    make_roots<false>(line.length, roots);
    await_earlier_kernels();
    const sheaf_blend blend = work.blends[blockIdx.y];
    const sheaf_motion motion = *work.motion;
    const float2 *spectra = settled_modes(work.spectra + line.first);

    pass<false>(
        axis.outer, axis.inner, TILE, nullptr,
        [&](int, int b, int a) {
            const int z = a * axis.inner + b;
            return z < work.volume.planes ? spectra[z * line.stride] : float2{};
        },
        [&](int, int b, int c, float2 result) { value(c, b) = result; });
    __syncthreads();
    pass<false>(
        axis.inner, axis.outer, TILE, roots, [&](int, int c, int b) { return value(c, b); },
        [&](int, int c, int d, float2 result) { value(c, d) = result; });
    __syncthreads();

    double range_term = 0;
    for (int first = threadIdx.y; line.inside && 2 * first <= line.length; first += TOGETHER * ROWS) {
        mirror_pair pairs[TOGETHER];
        sheaf_pair p[TOGETHER][2];
#pragma unroll
        for (int each = 0; each < TOGETHER; each++) {
            pairs[each].load(work, line, blend.node, first + each * ROWS);
            for (int side = 0; side < 2; side++)
                p[each][side] = work.p[line.at(pairs[each].z[side])];
        }
#pragma unroll
        for (int each = 0; each < TOGETHER; each++) {
            mirror_pair &pair = pairs[each];
            const sheaf_pair root = sheaf_blended_root(&blend, pair.lower, pair.upper);
            float product = 0;
#pragma unroll
            for (int side = 0; side < 2; side++) {
                if (2 * (first + each * ROWS) > line.length || (side == 1 && pair.z[1] == pair.z[0]))
                    continue;
                const float2 residual = values[place_of_frequency(axis, pair.z[side], axis.inner) * TILE];
                product += residual.x * pair.q[side].x + residual.y * pair.q[side].y;
                sheaf_move_mode(&motion, motion.kick * blend.sigma * root.x, {residual.x, residual.y}, pair.q + side,
                                p[each] + side);
                work.q[line.at(pair.z[side])] = pair.q[side];
                work.p[line.at(pair.z[side])] = p[each][side];
            }
            range_term += line.weight * blend.sigma * root.y * product;
        }
    }
    range_term = across_block(range_term);
    if (threadIdx.x == 0 && threadIdx.y == 0)
        work.range_terms[blockIdx.y * work.range_parts + blockIdx.x] = range_term;
}

__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void colour_kernel(const __grid_constant__ sheaf_lgcp work)
{
    constexpr int TOGETHER = 3;
    extern __shared__ float2 roots[];
    const sheaf_radices axis = work.volume.axes[2];
    const depth_line line(work);
    float2 *const values = roots + line.length + threadIdx.x;
    const auto value = [&](int major, int minor) -> float2 & { return values[(major * axis.inner + minor) * TILE]; };
    make_roots<true>(line.length, roots);
    await_earlier_kernels();
    admit_next_kernel();
    const sheaf_blend blend = work.blends[blockIdx.y];

    for (int first = threadIdx.y; 2 * first <= line.length; first += TOGETHER * ROWS) {
        mirror_pair pairs[TOGETHER];
#pragma unroll
        for (int each = 0; each < TOGETHER; each++)
            pairs[each].load(work, line, blend.node, first + each * ROWS);
#pragma unroll
        for (int each = 0; each < TOGETHER; each++) {
            const mirror_pair &pair = pairs[each];
            const float root = sheaf_blended_root(&blend, pair.lower, pair.upper).x;
            for (int side = 0; side < 2 && 2 * (first + each * ROWS) <= line.length; side++)
                values[place_of_frequency(axis, pair.z[side], axis.inner) * TILE] = {root * pair.q[side].x,
                                                                                     root * pair.q[side].y};
        }
    }
    __syncthreads();
    pass<true>(
        axis.inner, axis.outer, TILE, nullptr, [&](int, int c, int d) { return value(c, d); },
        [&](int, int c, int b, float2 result) { value(c, b) = result; });
    __syncthreads();
    float2 *spectra = settled_modes(work.spectra + line.first);
    pass<true>(
        axis.outer, axis.inner, TILE, roots, [&](int, int b, int c) { return value(c, b); },
        [&](int, int b, int a, float2 result) {
            const int z = a * axis.inner + b;
            if (line.inside && z < work.volume.planes)
                spectra[z * line.stride] = result;
        });
}

sheaf_status launch(sheaf_device *device, void (*kernel)(sheaf_lgcp), const sheaf_lgcp *work, const char *action)
{
    return launch_in_relay(device, kernel, dim3(sheaf_blocks(work->plane_modes, TILE), work->fields), dim3(TILE, ROWS),
                           tile_bytes(work->torus[2]), work, action);
}

} // namespace

sheaf_status sheaf_move_along_depth(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch(device, move_kernel, work, "move the fields");
}

sheaf_status sheaf_colour_along_depth(sheaf_device *device, const sheaf_lgcp *work)
{
    return launch(device, colour_kernel, work, "colour the fields");
}
