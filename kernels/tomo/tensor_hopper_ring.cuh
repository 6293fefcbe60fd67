/* Streams lines of rows through a ring of stages in shared memory, as window_ring.cuh does. But the warps of a team
 * move in step, so here the stages are filled by a team that does nothing else. The other four have two tiles each. */
#pragma once

#include "kernels/tomo/tensor_hopper_tile.cuh"
#include "kernels/tomo/window_ring.cuh"

#include <algorithm>
#include <climits>

constexpr int TEAMS = 4, TEAM_TILES = 2, BLOCK_TILES = TEAMS * TEAM_TILES;
constexpr int RING_THREADS = (TEAMS + 1) * TEAM_WARPS * SHEAF_WARP;

/* Of a stage. The warp that fills it has a lane for each tile in each window. */
constexpr int WINDOWS = SHEAF_WARP / BLOCK_TILES;

/* Room to align the first window, and for a product to run past the last. */
constexpr int SPARE_BYTES = SWIZZLE_BYTES + PRODUCT_ROWS * PART_BYTES;

inline int ring_bytes(const sheaf_projector_plan &plan)
{
    return plan.stages * WINDOWS * plan.window * PART_BYTES + SPARE_BYTES;
}

/* Completes a plan whose windows span up to `rows`, from the start of a swizzle. */
template <typename Kernel>
sheaf_status plan_ring(const sheaf_device *device, Kernel kernel, int rows, sheaf_projector_plan *plan)
{
    int room = 0;
    SHEAF_CHECK(reserve_windows(device, kernel, &room));
    plan->window = static_cast<int>(sheaf_round_up(rows, SWIZZLE_ROWS));
    const int64_t stage_bytes = int64_t{plan->window} * WINDOWS * PART_BYTES;
    plan->stages = static_cast<int>(sheaf_min((room - SPARE_BYTES) / stage_bytes, MAX_STAGES));
    plan->fits = plan->stages >= 2;
    return SHEAF_OK;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* What a tile needs of a line: the rows before `end`, in `products` from `first` on. */
struct tile_rows {
    int first, end, products;
};

struct ring_stage {
    ring_barrier full, spent;
    unsigned needed, crowded; /* a bit for each window and tile with any product, and with several */
    uint8_t products[WINDOWS][BLOCK_TILES];
    alignas(8) unsigned descriptors[WINDOWS][TEAMS][TEAM_TILES]; /* of first products */
};

class team_ring
{
  public:
    const int team; /* shuffled, for the compiler to see that a warp has only one */

    /* The whole block makes it together. */
    __device__ team_ring(int window, int stages)
        : team(__shfl_sync(SHEAF_ALL_LANES, sheaf_warp() / TEAM_WARPS, 0)), window_bytes(window * PART_BYTES),
          stages(stages)
    {
        extern __shared__ uint4 windows[];
        __shared__ ring_stage shared_states[MAX_STAGES];
        states = shared_states;
        base = (static_cast<unsigned>(__cvta_generic_to_shared(windows)) + SWIZZLE_BYTES - 1) & ~(SWIZZLE_BYTES - 1u);
        /* Products read past what was fetched, with zero weights; but zero times a leftover NaN is NaN. */
        const int bytes = stages * WINDOWS * window_bytes + SPARE_BYTES;
        for (int index = threadIdx.x; index < bytes / 16; index += RING_THREADS)
            windows[index] = make_uint4(0, 0, 0, 0);
        if (threadIdx.x < stages) {
            states[threadIdx.x].full.init(WINDOWS);
            states[threadIdx.x].spent.init(TEAMS * TEAM_WARPS);
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncthreads();
    }

    /* On the filling team, has the warps take turns to call fill(batch), which must call `fetch`, and returns true.
     * That team gives its registers to the others. */
    template <typename Fill>
    __device__ bool fills(int batches, Fill fill)
    {
        if (team < TEAMS) {
            asm volatile("setmaxnreg.inc.sync.aligned.u32 112;");
            return false;
        }
        asm volatile("setmaxnreg.dec.sync.aligned.u32 32;");
        /* With more warps than stages, one could take an earlier phase of a barrier for its own. */
        const int warps = min(TEAM_WARPS, stages), warp = sheaf_warp() % TEAM_WARPS;
        for (int batch = warp < warps ? warp : batches; batch < batches; batch += warps)
            fill(batch);
        return true;
    }

    /* Copies what the tiles need of each window's `line`, once the batch's stage is spent. What note(stage) writes to
     * shared memory becomes visible along with it. */
    template <typename Note>
    __device__ void fetch(int batch, const char *line, tile_rows rows, Note note)
    {
        const int window = sheaf_lane() / BLOCK_TILES, tile = sheaf_lane() % BLOCK_TILES, stage = batch % stages;
        int first = rows.products ? rows.first : INT_MAX, end = rows.products ? rows.end : 0;
#pragma unroll
        for (int distance = 1; distance < BLOCK_TILES; distance *= 2) {
            first = min(first, __shfl_xor_sync(SHEAF_ALL_LANES, first, distance));
            end = max(end, __shfl_xor_sync(SHEAF_ALL_LANES, end, distance));
        }
        first = min(first, end);
        const unsigned target = base + (stage * WINDOWS + window) * window_bytes + first % SWIZZLE_ROWS * PART_BYTES;
        const unsigned needed = __ballot_sync(SHEAF_ALL_LANES, rows.products > 0);
        const unsigned crowded = __ballot_sync(SHEAF_ALL_LANES, rows.products > 1);

        ring_stage &state = states[stage];
        if (batch >= stages)
            state.spent.wait((batch / stages - 1) % 2);
        if (sheaf_lane() == 0)
            state.needed = needed, state.crowded = crowded;
        state.products[window][tile] = rows.products;
        state.descriptors[window][tile / TEAM_TILES][tile % TEAM_TILES] =
            row_descriptor(target + (rows.products ? rows.first - first : 0) * PART_BYTES);
        note(stage);
        __syncwarp();
        if (tile == 0)
            state.full.arrive_with(target, line + int64_t{first} * PART_BYTES, max(end - first, 1) * PART_BYTES);
    }

    /* The other teams call this for every batch in order. It calls use(stage, state) once the stage is full. */
    template <typename Use>
    __device__ void use_next(Use use)
    {
        ring_stage &state = states[next_stage];
        state.full.wait(parity);
        use(next_stage, state);
        __syncwarp();
        if (sheaf_lane() == 0)
            state.spent.arrive();
        if (++next_stage == stages)
            next_stage = 0, parity ^= 1;
    }

  private:
    int window_bytes, stages, next_stage = 0, parity = 0;
    unsigned base;
    ring_stage *states;
};

#endif
