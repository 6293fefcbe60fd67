/* Forward projection on Hopper's tensor cores. One product takes a tile of 16 bins from each of four neighbouring views
 * across 32 voxels of a line. That is all that the tile meets, unless its rays are far apart. A block holds a bundle of
 * rays for 64 slices, and streams the lines. */
#include "kernels/tomo/tensor_course.cuh"
#include "kernels/tomo/tensor_hopper_team.cuh"

namespace
{
constexpr int TILE_BINS = 16, TILE_VIEWS = TEAM_WARPS;
static_assert(SHEAF_BUNDLE_VIEWS == TEAMS * TILE_VIEWS && SHEAF_BUNDLE_BINS == TEAM_TILES * TILE_BINS,
              "a warp has all the bins of one view");

/* The slice and then its transpose. A line is the high parts of its cells and then any low parts, each followed by
 * zeros for a product to run into. */
struct image_rows {
    char *rows;
    int parts, lines, columns;

    __host__ __device__ int length(bool transposed) const
    {
        return transposed ? lines : columns;
    }

    __host__ __device__ int pitch(bool transposed) const
    {
        return (length(transposed) + PRODUCT_ROWS + SWIZZLE_ROWS - 1) / SWIZZLE_ROWS * SWIZZLE_ROWS;
    }

    __host__ __device__ int64_t count(bool transposed) const
    {
        return int64_t{length(!transposed)} * parts * pitch(transposed);
    }

    /* In this block's 64 slices. */
    __device__ int64_t first_row(bool transposed, int line, int part) const
    {
        return blockIdx.z * (count(false) + count(true)) + (transposed ? count(false) : 0) +
               int64_t{line * parts + part} * pitch(transposed);
    }

    __device__ void operator()(int line, int column, int piece, uint4 high, uint4 low) const
    {
        for (int part = 0; part < parts; part++) {
            store_piece(rows, first_row(false, line, part) + column, piece, part ? low : high);
            store_piece(rows, first_row(true, column, part) + line, piece, part ? low : high);
        }
    }
};

image_rows rows_of(const sheaf_projection *projection, char *rows)
{
    return {rows, projection->precision == SHEAF_HALF ? 1 : 2, projection->geometry.rows, projection->geometry.columns};
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* What a block's teams share. */
struct bundle_notes {
    course courses[SHEAF_BUNDLE_VIEWS][SHEAF_BUNDLE_BINS];
    course edges[2 * TILE_VIEWS][BLOCK_TILES];      /* the first and last ray of each view of each tile */
    float shifts[MAX_STAGES][WINDOWS][BLOCK_TILES]; /* from a course to a position in a tile's first product */
};

/* Each warp that has a view traces its rays. */
__device__ void trace_rays(const sheaf_bundle &bundle, const sheaf_view *views, int bins, bundle_notes &notes)
{
    const int slot = sheaf_warp(), lane = sheaf_lane(), across = lane / TILE_BINS;
    if (slot >= SHEAF_BUNDLE_VIEWS)
        return;
    const course own = course::of(bundle, views, bundle.views[slot], bundle.first_bin + lane, bins);
    const unsigned members = __ballot_sync(SHEAF_ALL_LANES, own.belongs()) >> across * TILE_BINS & 0xffff;
    const int tile = slot / TILE_VIEWS * TEAM_TILES + across;
    notes.courses[slot][lane] = own;
    if (lane % TILE_BINS == max(__ffs(members) - 1, 0))
        notes.edges[slot % TILE_VIEWS * 2][tile] = own;
    if (lane % TILE_BINS == max(31 - __clz(members), 0))
        notes.edges[slot % TILE_VIEWS * 2 + 1][tile] = own;
}

template <int PARTS>
__device__ void fill_stage(team_ring &ring, int batch, const image_rows &input, const sheaf_bundle &bundle,
                           bundle_notes &notes)
{
    const int window = sheaf_lane() / BLOCK_TILES, tile = sheaf_lane() % BLOCK_TILES;
    const int line = (batch * WINDOWS + window) / PARTS, lines = bundle.lines;
    const bool transposed = bundle.guide.transposed;
    const sheaf_position start =
        sheaf_position_of(bundle.guide.origin + (bundle.first_line + line) * bundle.guide.per_line);
    float lowest = NOWHERE, highest = -NOWHERE;
#pragma unroll
    for (int edge = 0; edge < 2 * TILE_VIEWS; edge++) {
        const float position = notes.edges[edge][tile].at(line - lines / 2);
        lowest = fminf(lowest, position);
        highest = fmaxf(highest, position);
    }
    const int first = max(start.cell + fast_floor(lowest + start.rest).index(), 0);
    const int end = start.cell + fast_floor(highest + start.rest + SLACK).index() + 2;
    const int inside = line < lines ? min(end, input.length(transposed)) - first : 0;
    const int products = (max(inside, 0) + PRODUCT_ROWS - 1) / PRODUCT_ROWS;
    const int64_t row = input.first_row(transposed, bundle.first_line + min(line, lines - 1), window % PARTS);
    ring.fetch(
        batch, input.rows + row * PART_BYTES, {first, min(end, first + products * PRODUCT_ROWS), products},
        [&](int stage) { notes.shifts[stage][window][tile] = products ? start.rest + (start.cell - first) : NOWHERE; });
}

#endif

template <sheaf_precision PRECISION>
__global__ __launch_bounds__(RING_THREADS, 1) void forward_kernel(image_rows input, slice_peaks peaks,
                                                                  const sheaf_view *views, const sheaf_bundle *bundles,
                                                                  int window_rows, int stages, float *output,
                                                                  sheaf_slab sinograms)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    constexpr int PARTS = PRECISION == SHEAF_HALF ? 1 : 2;
    using team = tile_team<PRECISION, PARTS, 1, 1>;
    __shared__ bundle_notes notes;
    const sheaf_bundle &bundle = bundles[blockIdx.x];
    const int batches = (bundle.lines + team::LINES - 1) / team::LINES, middle = bundle.lines / 2;
    trace_rays(bundle, views, sinograms.columns, notes);
    team_ring ring(window_rows, stages);
    if (ring.fills(batches, [&](int batch) { fill_stage<PARTS>(ring, batch, input, bundle, notes); }))
        return;

    const course *courses = notes.courses[sheaf_warp()];
    const auto place_of = [](int tile, int upper) { return tile * TILE_BINS + upper * 8 + sheaf_lane() / QUAD; };
    const course lower = courses[place_of(team::own_tile(), 0)], upper = courses[place_of(team::own_tile(), 1)];

    const auto weigh = [&](int batch, int stage, int line) {
        const float from_middle = batch * team::LINES + line - middle;
        const float shift = notes.shifts[stage][line * PARTS][ring.team * TEAM_TILES + team::own_tile()];
        return quad_weights::at(lower.at(from_middle) + shift, upper.at(from_middle) + shift,
                                [](float fraction) { return split_pair(1 - fraction, fraction); });
    };

    const auto flush = [&](sparse_tile &sums, int tile, bool adding) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int view = bundle.views[sheaf_warp()], bin = bundle.first_bin + place_of(tile, half);
            const bool belongs = courses[place_of(tile, half)].belongs();
            sums.flush(half, belongs ? output + view * sinograms.line_stride + bin : nullptr, sinograms, peaks,
                       belongs ? sheaf_view_gain(views + view, bin) : 0, adding);
        }
    };

    team::run(ring, batches, weigh, flush);
#endif
}

constexpr decltype(&forward_kernel<SHEAF_HALF>) kernels[] = {forward_kernel<SHEAF_HALF>, forward_kernel<SHEAF_SPLIT>,
                                                             forward_kernel<SHEAF_FULL>};

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    const image_rows input = rows_of(projection, nullptr);
    sheaf_bundles bundles;
    SHEAF_CHECK(sheaf_bundle_rays(projection, views, &bundles));
    result->table = bundles.bundles;
    result->table_bytes = bundles.count * static_cast<int64_t>(sizeof *bundles.bundles);
    result->blocks = bundles.count;
    result->work_bytes = packed_bytes(projection, (input.count(false) + input.count(true)) * PART_BYTES);
    if (bundles.count == 0)
        return SHEAF_OK;
    /* Rays that spread wider than a line meet the zeros after it too. */
    const int zeros = bundles.window >= std::min(input.lines, input.columns) ? PRODUCT_ROWS : 0;
    return plan_ring(device, kernels[projection->precision], bundles.window + 3 + zeros + SWIZZLE_ROWS, result);
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    const image_rows packed = rows_of(projection, packed_cells(projector));
    SHEAF_CHECK(pack_slices(projector, input, slices, packed));
    const dim3 blocks(plan.blocks, 1, sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    kernels[projection->precision]<<<blocks, RING_THREADS, ring_bytes(plan), sheaf_stream(projector->device)>>>(
        packed, packed_peaks(projector), projector->views, static_cast<const sheaf_bundle *>(projector->table),
        plan.window, plan.stages, output, sheaf_projection_sinograms(projection, slices));
    return sheaf_launched("project");
}
} // namespace

const sheaf_projector_kernel sheaf_hopper_forward_projector = {"sparse tensor cores", plan, apply, SHEAF_TENSOR_BATCH};
