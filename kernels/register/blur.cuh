/* SHEAF_BLUR in CUDA. A block walks along z with a tile of x and y. It filters each plane in shared memory, and each
 * thread keeps the unfinished sums along z of its own voxels in registers. */
#pragma once

extern "C++" {
#include "kernels/register/blur_source.cuh"

template <typename... Pointers>
blur_arrays<sizeof...(Pointers)> listed_arrays(Pointers... arrays)
{
    return {{arrays...}};
}

template <typename Around, typename AtSource, typename AtSink>
struct blur_reads {
    Around around;
    AtSource at_source;
    AtSink at_sink;
    int area; /* of a plane */
};

/* A thread's own voxels. Their results wait for a plane, while what the sink needs is on its way. */
template <typename Steps, int RADIUS>
struct blur_sink {
    static constexpr int CHANNELS = Steps::CHANNELS;
    const typename Steps::Work &work;
    const typename Steps::Reads &reads;
    int2 corner;
    int rows; /* within the lattice, from the corner on */
    unsigned indices[BLUR_OWN_ROWS];
    float sums[BLUR_OWN_ROWS][CHANNELS][2 * RADIUS] = {}, results[BLUR_OWN_ROWS][CHANNELS] = {};
    float here[BLUR_OWN_ROWS][SHEAF_MOST_GATHERED] = {};
    sheaf_score score = {};

    __device__ blur_sink(const typename Steps::Work &work, const typename Steps::Reads &reads, const int size[3],
                         int first)
        : work(work), reads(reads)
    {
        const int2 place = {sheaf_lane(), sheaf_warp() * BLUR_OWN_ROWS}, wanted = place_in_lattice(place);
        corner = {kept(wanted.x), kept(wanted.y)};
        rows = kept(wanted.x < size[0] ? size[1] - wanted.y : 0);
#pragma unroll
        for (int row = 0; row < BLUR_OWN_ROWS; row++)
            indices[row] = nearest_site(size, {place.x, place.y + row}, first).index;
    }

    /* Adds a plane to the sums that it is a part of. Those that it completes become the results. */
    __device__ void take(const float *weights, const float (&plane)[BLUR_OWN_ROWS][CHANNELS])
    {
#pragma unroll
        for (int row = 0; row < BLUR_OWN_ROWS; row++)
#pragma unroll
            for (int channel = 0; channel < CHANNELS; channel++) {
                float *own = sums[row][channel];
                const float value = plane[row][channel];
                results[row][channel] = own[0] + weights[RADIUS] * value;
#pragma unroll
                for (int index = 1; index <= 2 * RADIUS; index++)
                    own[index - 1] = (index < 2 * RADIUS ? own[index] : 0) + weights[abs(RADIUS - index)] * value;
            }
    }

    __device__ sheaf_site site(int row, int z) const
    {
        return {{corner.x, corner.y + row, z}, static_cast<int>(indices[row])};
    }

    __device__ void send_for(int z)
    {
#pragma unroll
        for (int row = 0; row < BLUR_OWN_ROWS; row++) {
            reads.at_sink.load(indices[row], here[row]);
            Steps::gather(&work, site(row, z), results[row], here[row]);
        }
    }

    __device__ void finish(int z)
    {
#pragma unroll
        for (int row = 0; row < BLUR_OWN_ROWS; row++) {
            if (row < rows)
                Steps::sink(&work, site(row, z), here[row], results[row], &score);
            indices[row] += reads.area;
        }
    }
};

/* Each warp brings the tile of one array into the L2 cache, a plane before it is loaded. */
struct blur_prefetch {
    const float *next = nullptr;
    int waited = 0; /* planes since the first that is wanted, so below 0 at first */
    unsigned wanted = 0;

    /* To the warps from `warp` on, which start at the plane `z` and want those from `first` to `end`. */
    template <int COUNT>
    __device__ void assign(const blur_arrays<COUNT> &arrays, int warp, const int size[3], int z, int first, int end)
    {
        constexpr int HALF = SHEAF_WARP / 2;
        static_assert(BLUR_ROWS == HALF);
        const int own = BLUR_WARPS - 1 - sheaf_warp() - warp; /* the last warps have the least to draw */
        if (own < 0 || own >= COUNT)
            return;
        next = arrays.each[own] + nearest_site(size, {sheaf_lane() / HALF * HALF, sheaf_lane() % HALF}, 0).index +
               static_cast<int64_t>(z) * size[0] * size[1];
        waited = z - first, wanted = end - first;
    }

    __device__ void go_on(int area)
    {
        if (static_cast<unsigned>(waited++) < wanted)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(next));
        next += area;
    }
};

__device__ inline void add_across_warp(sheaf_score *total, sheaf_score part)
{
    for (int distance = SHEAF_WARP / 2; distance > 0; distance /= 2)
        part = {part.sum + __shfl_xor_sync(SHEAF_ALL_LANES, part.sum, distance),
                part.count + __shfl_xor_sync(SHEAF_ALL_LANES, part.count, distance),
                max(part.peak, __shfl_xor_sync(SHEAF_ALL_LANES, part.peak, distance))};
    if (sheaf_lane() == 0)
        sheaf_score_add(total, part);
}

/* As many as leave registers for the sums along z, and for the ring's coming plane. */
constexpr int blur_blocks_at_once(int channels, int around, int radius)
{
    return channels * radius + 3 * around < 20 ? 2 : 1;
}

template <typename Steps, int RADIUS>
__global__ void __launch_bounds__(SHEAF_BLOCK, blur_blocks_at_once(Steps::CHANNELS, Steps::Around::COUNT, RADIUS))
    blur_kernel(const __grid_constant__ typename Steps::Work work, const __grid_constant__ typename Steps::Reads reads,
                const __grid_constant__ sheaf_blur blur, int planes)
{
    constexpr int CHANNELS = Steps::CHANNELS, AROUND = Steps::Around::COUNT, AT_SOURCE = Steps::AtSource::COUNT;
    static_assert(AROUND + AT_SOURCE + Steps::AtSink::COUNT <= BLUR_WARPS);
    extern __shared__ float4 blur_room[];
    auto &tile = *reinterpret_cast<blur_tile<CHANNELS, RADIUS> *>(blur_room);
    const int first = kept(blockIdx.z * planes), end = min(first + planes, blur.size[2]),
              first_drawn = max(first - RADIUS, 0), end_drawn = min(end + RADIUS, blur.size[2]);
    blur_source<Steps, RADIUS> source(reads, blur, tile, first_drawn, end_drawn);
    const blur_filter<CHANNELS, RADIUS> filter(tile);
    blur_sink<Steps, RADIUS> sink(work, reads, blur.size, first);
    blur_prefetch prefetch;
    prefetch.assign(reads.around, 0, blur.size, first_drawn + 4, 0, source.last_in_ring + 1);
    prefetch.assign(reads.at_source, AROUND, blur.size, first_drawn + 2, 0, end_drawn);
    prefetch.assign(reads.at_sink, AROUND + AT_SOURCE, blur.size, first_drawn - RADIUS, first, end);
    float plane[BLUR_OWN_ROWS][CHANNELS];
    __syncthreads();
    for (int z = first_drawn; z <= source.last; z++) {
        const int waiting = z - RADIUS - 1; /* the plane of the sink's results */
        source.draw(work, z);
        __syncthreads();
        /* A wait for one load is a wait for all that were issued, so they go together, well before the first use. */
        source.go_on_from(z);
        if (waiting >= first)
            sink.send_for(waiting);
        prefetch.go_on(reads.area);
        filter.along_x(blur.weights[0]);
        __syncthreads();
        filter.along_y(blur.weights[1], plane);
        if (waiting >= first)
            sink.finish(waiting);
        else if (z == 0 && blur.repeats_border)
#pragma unroll 1
            for (int copy = 0; copy < RADIUS; copy++)
                sink.take(blur.weights[2], plane);
        sink.take(blur.weights[2], plane);
    }
    /* The last results, of which any at the lattice's end also need the planes beyond it. */
    float beyond[BLUR_OWN_ROWS][CHANNELS] = {};
    if (blur.repeats_border)
        filter.along_y(blur.weights[1], beyond);
#pragma unroll 1
    for (int waiting = end_drawn - RADIUS - 1; waiting < end; waiting++) {
        if (waiting >= first) {
            sink.send_for(waiting);
            sink.finish(waiting);
        }
        sink.take(blur.weights[2], beyond);
    }
    add_across_warp(blur.score, sink.score);
}

/* The same filter with middle weights of 1 along x and y, which saves a multiplication in each. */
inline sheaf_blur with_unit_middles(sheaf_blur blur)
{
    const double middles[] = {blur.weights[0][0], blur.weights[1][0]},
                 factors[] = {1 / middles[0], 1 / middles[1], middles[0] * middles[1]};
    for (int axis = 0; axis < 3; axis++)
        for (float &weight : blur.weights[axis])
            weight = static_cast<float>(weight * factors[axis]);
    return blur;
}

/* The blocks fill the card once, since each must first go through the planes before its own. */
template <typename Steps, int RADIUS>
sheaf_status launch_blur_of(sheaf_device *device, const typename Steps::Work *work, const typename Steps::Reads &reads,
                            const sheaf_blur *blur)
{
    constexpr int BYTES = blur_source<Steps, RADIUS>::BYTES;
    const auto kernel = blur_kernel<Steps, RADIUS>;
    int at_once = 0;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&at_once, kernel, SHEAF_BLOCK, BYTES);
    dim3 blocks(sheaf_blocks(blur->size[0], BLUR_COLUMNS), sheaf_blocks(blur->size[1], BLUR_ROWS));
    const int planes =
        sheaf_blocks(blur->size[2], sheaf_max(sheaf_processors(device) * at_once / (blocks.x * blocks.y), 1));
    blocks.z = sheaf_blocks(blur->size[2], planes);
    kernel<<<blocks, SHEAF_BLOCK, BYTES, sheaf_stream(device)>>>(*work, reads, with_unit_middles(*blur), planes);
    return sheaf_launched("blur");
}

template <typename Steps>
sheaf_status launch_blur(sheaf_device *device, const typename Steps::Work *work, const typename Steps::Reads &reads,
                         const sheaf_blur *blur)
{
    constexpr int WIDEST = Steps::CHANNELS <= 3 ? SHEAF_WIDEST_BLUR : 4;
    const auto launch = blur->radius <= 1   ? launch_blur_of<Steps, 1>
                        : blur->radius == 2 ? launch_blur_of<Steps, 2>
                        : blur->radius == 3 ? launch_blur_of<Steps, 3>
                        : blur->radius == 4 ? launch_blur_of<Steps, 4>
                                            : launch_blur_of<Steps, WIDEST>;
    return launch(device, work, reads, blur);
}
}

#define SHEAF_GATHERING_BLUR(name, Arguments, COUNT, draw, AROUND, AT_SOURCE, use, AT_SINK, fetch)                     \
    extern "C++" {                                                                                                     \
    struct name##_steps {                                                                                              \
        using Work = Arguments;                                                                                        \
        static const Work *work; /* only so that the lists can be counted */                                           \
        using Around = decltype(listed_arrays AROUND);                                                                 \
        using AtSource = decltype(listed_arrays AT_SOURCE);                                                            \
        using AtSink = decltype(listed_arrays AT_SINK);                                                                \
        using Reads = blur_reads<Around, AtSource, AtSink>;                                                            \
        static constexpr int CHANNELS = COUNT;                                                                         \
        template <typename... Values>                                                                                  \
        __device__ __forceinline__ static void source(Values... values)                                                \
        {                                                                                                              \
            draw(values...);                                                                                           \
        }                                                                                                              \
        template <typename... Values>                                                                                  \
        __device__ __forceinline__ static void gather(Values... values)                                                \
        {                                                                                                              \
            fetch(values...);                                                                                          \
        }                                                                                                              \
        template <typename... Values>                                                                                  \
        __device__ __forceinline__ static void sink(Values... values)                                                  \
        {                                                                                                              \
            use(values...);                                                                                            \
        }                                                                                                              \
    };                                                                                                                 \
    }                                                                                                                  \
    extern "C" sheaf_status name##_cuda(sheaf_device *device, const Arguments *work, const sheaf_blur *blur)           \
    {                                                                                                                  \
        return launch_blur<name##_steps>(                                                                              \
            device, work,                                                                                              \
            {listed_arrays AROUND, listed_arrays AT_SOURCE, listed_arrays AT_SINK, blur->size[0] * blur->size[1]},     \
            blur);                                                                                                     \
    }
