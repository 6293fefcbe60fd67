/* Back-projection of a parallel beam on Hopper's tensor cores. One product takes a tile of 8 x 8 voxels by 16 bins of
 * each of two sides: two neighbouring views at half precision, and otherwise the high and low parts of one. A block
 * holds 32 x 16 voxels of 64 slices, and streams the views. */
#include "kernels/tomo/tensor_hopper_team.cuh"

extern "C" {
#include "kernels/tomo/angles.h"
}

namespace
{
constexpr int TILE_SIDE = 8, TILES_ACROSS = 4, TILE_BINS = PRODUCT_ROWS / 2;
constexpr int BLOCK_COLUMNS = TILES_ACROSS * TILE_SIDE, BLOCK_ROWS = BLOCK_TILES / TILES_ACROSS * TILE_SIDE;

/* Blocks go down strips of this many, so that those at work together read much the same bins. */
constexpr int STRIP_BLOCKS = 8;

/* Two views share a line only if no voxel lands further apart in them than this many bins. */
constexpr double MOST_DRIFT = 8;

/* The views of a line. One that is alone has both sides, and at half precision leaves zeros in the second. */
struct alignas(8) view_pair {
    int sides[2];
};

/* The two sides of a line take turns, a group of four bins at a time. Zeros follow, for a product to run into. */
struct sinogram_rows {
    char *rows;
    const view_pair *pairs;
    const int *seats; /* for each view: 2 * line + side */
    int lines, bins;
    bool split;

    __host__ __device__ static int rows_before(int bin)
    {
        return 2 * (bin & -GROUP_ROWS);
    }

    __host__ __device__ int pitch() const
    {
        return rows_before(bins + TILE_BINS + GROUP_ROWS);
    }

    /* In this block's 64 slices. */
    __device__ int64_t first_row(int line) const
    {
        return (int64_t{blockIdx.z} * lines + line) * pitch();
    }

    __device__ void operator()(int view, int bin, int piece, uint4 high, uint4 low) const
    {
        const int seat = seats[view];
        const int64_t row = first_row(seat / 2) + rows_before(bin) + seat % 2 * GROUP_ROWS + bin % GROUP_ROWS;
        store_piece(rows, row, piece, high);
        if (split)
            store_piece(rows, row + GROUP_ROWS, piece, low);
    }
};

/* The table has room for a pair for every view, and then the seats. */
sinogram_rows rows_of(const sheaf_projection *projection, int lines, const void *table, char *rows)
{
    const auto *pairs = static_cast<const view_pair *>(table);
    return {rows,
            pairs,
            reinterpret_cast<const int *>(pairs + projection->geometry.views),
            lines,
            projection->geometry.bins,
            projection->precision != SHEAF_HALF};
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* How a view's weights change within a tile. */
struct alignas(16) view_slopes {
    float per_row, per_column, inverse_width, far_weight; /* the last is what the hat comes to a whole bin away */
};

/* What the filling team tells the others of a window, for each side. */
struct side_notes {
    view_slopes slopes;
    float corners[BLOCK_TILES]; /* where a tile's first voxel lands in its first product */
};

/* A tile's first voxel. */
__device__ int tile_row(int tile)
{
    return blockIdx.x / STRIP_BLOCKS * BLOCK_ROWS + tile / TILES_ACROSS * TILE_SIDE;
}

__device__ int tile_column(int tile)
{
    return (blockIdx.y * STRIP_BLOCKS + blockIdx.x % STRIP_BLOCKS) * BLOCK_COLUMNS + tile % TILES_ACROSS * TILE_SIDE;
}

template <int VIEWS>
__device__ void fill_stage(team_ring &ring, int batch, const sinogram_rows &input, const sheaf_view *views,
                           side_notes (*notes)[WINDOWS][VIEWS])
{
    const int window = sheaf_lane() / BLOCK_TILES, tile = sheaf_lane() % BLOCK_TILES;
    const int line = min(batch * WINDOWS + window, input.lines - 1);
    const view_pair pair = input.pairs[line];
    sheaf_position corners[VIEWS];
    view_slopes slopes[VIEWS];
    int first = INT_MAX, last = INT_MIN;
#pragma unroll
    for (int side = 0; side < VIEWS; side++) {
        const sheaf_view &view = views[pair.sides[side]];
        const sheaf_position corner =
            sheaf_position_of(sheaf_linear_at(view.landing, tile_row(tile), tile_column(tile)));
        const float per_row = view.landing.per_row, per_column = view.landing.per_column;
        const float lowest = corner.rest + (TILE_SIDE - 1) * (fminf(per_row, 0) + fminf(per_column, 0));
        const float highest = corner.rest + (TILE_SIDE - 1) * (fmaxf(per_row, 0) + fmaxf(per_column, 0));
        const float inverse_width = sheaf_inverse(view.width);
        first = min(first, corner.cell + fast_floor(lowest - view.width).index() + 1);
        last = max(last, corner.cell + fast_floor(highest + view.width + SLACK).index());
        corners[side] = corner;
        slopes[side] = {per_row, per_column, inverse_width, 1 - inverse_width};
    }
    first = max(first, 0) & -GROUP_ROWS;
    const int inside = batch * WINDOWS + window < input.lines ? min(last + 1, input.bins) - first : 0;
    const int products = (max(inside, 0) + TILE_BINS - 1) / TILE_BINS;
    const int end = min(sinogram_rows::rows_before(last + GROUP_ROWS), 2 * first + products * PRODUCT_ROWS);
    ring.fetch(batch, input.rows + input.first_row(line) * PART_BYTES, {2 * first, end, products}, [&](int stage) {
#pragma unroll
        for (int side = 0; side < VIEWS; side++) {
            side_notes &own = notes[stage][window][side];
            if (tile == 0)
                own.slopes = slopes[side];
            own.corners[tile] = products ? corners[side].rest + (corners[side].cell - first) : NOWHERE;
        }
    });
}

#endif

template <sheaf_precision PRECISION>
__global__ __launch_bounds__(RING_THREADS, 1) void back_kernel(sinogram_rows input, slice_peaks peaks,
                                                               const sheaf_view *views, int window_rows, int stages,
                                                               float gain, float *output, sheaf_slab images)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    constexpr int VIEWS = PRECISION == SHEAF_HALF ? 2 : 1; /* of a line */
    using team = tile_team<PRECISION, 1, 2, VIEWS>;
    __shared__ side_notes notes[MAX_STAGES][WINDOWS][VIEWS];
    if (tile_column(0) >= images.columns)
        return;
    const int batches = (input.lines + WINDOWS - 1) / WINDOWS;
    team_ring ring(window_rows, stages);
    if (ring.fills(batches, [&](int batch) { fill_stage<VIEWS>(ring, batch, input, views, notes); }))
        return;

    /* A quad's upper voxel is in the row after its lower. */
    const int own_row = sheaf_warp() % TEAM_WARPS * 2, own_column = sheaf_lane() / QUAD;
    const int first_tile = ring.team * TEAM_TILES;

    const auto weigh = [&](int, int stage, int line) {
        const side_notes &own = notes[stage][line][team::own_view()];
        const view_slopes slopes = own.slopes;
        const float position =
            own.corners[first_tile + team::own_tile()] + own_row * slopes.per_row + own_column * slopes.per_column;
        return quad_weights::at(position, position + slopes.per_row, [&](float fraction) {
            return split_pair(sheaf_hat(fraction, slopes.inverse_width),
                              __saturatef(slopes.far_weight + fraction * slopes.inverse_width));
        });
    };

    const auto flush = [&](sparse_tile &sums, int tile, bool adding) {
#pragma unroll
        for (int upper = 0; upper < 2; upper++) {
            const int row = tile_row(first_tile + tile) + own_row + upper;
            const int column = tile_column(first_tile + tile) + own_column;
            const bool inside = row < images.lines && column < images.columns;
            sums.flush(upper, inside ? output + row * images.line_stride + column : nullptr, images, peaks, gain,
                       adding);
        }
    };

    team::run(ring, batches, weigh, flush);
#endif
}

constexpr decltype(&back_kernel<SHEAF_HALF>) kernels[] = {back_kernel<SHEAF_HALF>, back_kernel<SHEAF_SPLIT>};

/* The most bins between where a voxel of any block lands in two views. */
double drift_between(const sheaf_geometry *geometry, const sheaf_view &first, const sheaf_view &second)
{
    double drift = 0;
    for (int corner = 0; corner < 4; corner++) {
        const double row = corner / 2 * sheaf_round_up(geometry->rows, BLOCK_ROWS),
                     column = corner % 2 * sheaf_round_up(geometry->columns, BLOCK_COLUMNS);
        drift = fmax(drift,
                     fabs(sheaf_linear_at(first.landing, row, column) - sheaf_linear_at(second.landing, row, column)));
    }
    return drift;
}

/* The most bins that a block can touch in a view. */
double shadow_of(const sheaf_view &view)
{
    return (BLOCK_ROWS - 1) * fabs(view.landing.per_row) + (BLOCK_COLUMNS - 1) * fabs(view.landing.per_column) + 2;
}

/* Fills in the table, and counts the lines in the plan's `blocks`. */
sheaf_status seat_views(const sheaf_projection *projection, const sheaf_view *views, sheaf_projector_plan *plan,
                        double *widest)
{
    const sheaf_geometry *geometry = &projection->geometry;
    plan->table_bytes = geometry->views * static_cast<int64_t>(sizeof(view_pair) + sizeof(int));
    plan->table = sheaf_zeroed(plan->table_bytes, 1);
    if (!plan->table)
        return SHEAF_FAILED;
    auto *pairs = static_cast<view_pair *>(plan->table);
    auto *seats = reinterpret_cast<int *>(pairs + geometry->views);
    sheaf_spoke *sorted = nullptr;
    SHEAF_CHECK(sheaf_angles_sort(geometry->angles, geometry->views, 360, &sorted));
    for (int placed = 0; placed < geometry->views; plan->blocks++) {
        const int first = sorted[placed].view, next = sorted[std::min(placed + 1, geometry->views - 1)].view;
        const bool shared =
            projection->precision == SHEAF_HALF && drift_between(geometry, views[first], views[next]) <= MOST_DRIFT;
        const int second = shared ? next : first;
        pairs[plan->blocks] = {first, second};
        seats[second] = 2 * plan->blocks + 1;
        seats[first] = 2 * plan->blocks;
        placed += second == first ? 1 : 2;
        *widest = fmax(*widest, shadow_of(views[first]) + 2 * drift_between(geometry, views[first], views[second]));
    }
    free(sorted);
    return SHEAF_OK;
}

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    const sheaf_geometry *geometry = &projection->geometry;
    const auto meets_two_bins = [](const sheaf_view &view) { return view.width <= 1; };
    /* At full precision Ampere's kernel is as fast, and truncates its sums less often. */
    if (projection->precision == SHEAF_FULL || geometry->views == 0 || sheaf_geometry_diverges(geometry) ||
        !std::all_of(views, views + geometry->views, meets_two_bins))
        return SHEAF_OK;
    double widest = 0;
    SHEAF_CHECK(seat_views(projection, views, result, &widest));
    const sinogram_rows input = rows_of(projection, result->blocks, result->table, nullptr);
    result->gain = views->gain > 0 ? views->gain : hypot(geometry->voxel_y, geometry->voxel_x);
    result->work_bytes = packed_bytes(projection, int64_t{input.lines} * input.pitch() * PART_BYTES);
    const int bins = static_cast<int>(fmin(ceil(widest), NOWHERE));
    return plan_ring(device, kernels[projection->precision], sinogram_rows::rows_before(bins + 2 * GROUP_ROWS), result);
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    const sheaf_slab images = sheaf_projection_images(projection, slices);
    const sinogram_rows packed = rows_of(projection, plan.blocks, projector->table, packed_cells(projector));
    SHEAF_CHECK(pack_slices(projector, input, slices, packed));
    const dim3 blocks(STRIP_BLOCKS * sheaf_blocks(images.lines, BLOCK_ROWS),
                      sheaf_blocks(images.columns, STRIP_BLOCKS * BLOCK_COLUMNS),
                      sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    kernels[projection->precision]<<<blocks, RING_THREADS, ring_bytes(plan), sheaf_stream(projector->device)>>>(
        packed, packed_peaks(projector), projector->views, plan.window, plan.stages, plan.gain, output, images);
    return sheaf_launched("back-project");
}
} // namespace

const sheaf_projector_kernel sheaf_hopper_back_projector = {"sparse tensor cores", plan, apply, SHEAF_TENSOR_BATCH};
