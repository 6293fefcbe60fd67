/* The main phase of recon with a solver. Slices that are problems of their own come in slabs, like those of slabs.c. A
 * cone, or a volume with a 3D gradient, is one unit, whose rays arrive a run of views at a time. */
#include "jobs/tomo/tomo.h"

static tomo_problem problem_of(const tomo *state)
{
    const tomo_options *options = &state->options;
    return (tomo_problem){.scan = state->scan,
                          .cone = tomo_is_cone(state),
                          .method = options->method,
                          .iterations = (int)options->iterations,
                          .lower = isnan(options->lower) ? -INFINITY : options->lower,
                          .upper = isnan(options->upper) ? INFINITY : options->upper,
                          .relaxation = options->relaxation,
                          .strength = options->strength,
                          .circle = options->circle,
                          .gradient_3d = options->gradient_3d > 0};
}

static int count_passes(const void *state, sheaf_range items)
{
    (void)items;
    return (int)sheaf_ceil_div(((const tomo *)state)->scan.flat.geometry.views, TOMO_PASS_VIEWS);
}

static tomo_reading reading_for(const tomo *state, const sheaf_worker *worker, const sheaf_part *part)
{
    if (!tomo_is_coupled(state))
        return tomo_reading_for(state, worker, part);
    const sheaf_box rays = tomo_share_of(&state->scan, tomo_is_cone(state), worker).rays;
    sheaf_range views = sheaf_share(rays.count[0], TOMO_VIEW_STEP, part->pass, part->passes);
    views.first += rays.first[0];
    return tomo_reading_of(state, part->members, sheaf_box_narrow(rays, 0, views), part->pass == 0);
}

/* No pass has more views than the last. */
static tomo_reading largest_reading(const tomo *state, const sheaf_worker *worker)
{
    const int passes = count_passes(state, (sheaf_range){0});
    if (!tomo_is_coupled(state))
        return tomo_largest_reading(state, worker);
    tomo_reading largest = reading_for(state, worker, &(sheaf_part){{0, 1}, .pass = passes - 1, .passes = passes});
    largest.calibrates = true;
    return largest;
}

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo_problem problem = problem_of(state);
    const tomo_reading largest = largest_reading(state, worker);
    tomo_tools tools = {0};
    tomo_take_finishing(state, worker, &tools);
    needs->work_bytes = tools.pool.bytes;
    tomo_reading_measure(&largest, worker->device, needs);
    return tomo_solver_measure(&problem, worker, needs);
}

static sheaf_status begin(void *state, const sheaf_worker *worker)
{
    const tomo_problem problem = problem_of(state);
    const tomo_reading largest = largest_reading(state, worker);
    tomo_tools *tools = &((tomo *)state)->tools;
    tools->pool.device = worker->device;
    tomo_take_finishing(state, worker, tools);
    SHEAF_CHECK(tools->pool.status);
    SHEAF_CHECK(tomo_preparer_begin(&tools->preparer, worker->device, &largest));
    return tomo_solver_create(&problem, worker, &tools->solver);
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    const tomo_reading reading = reading_for(state, worker, part);
    return tomo_reading_load(&reading, input, worker->device->threads, bytes);
}

static sheaf_status take_rays(tomo *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                              int64_t *counts)
{
    const tomo_reading reading = reading_for(state, worker, part);
    const tomo_share share = tomo_share_of(&state->scan, tomo_is_cone(state), worker);
    const int64_t first = (reading.box.first[0] - share.rays.first[0]) * reading.box.count[1] * reading.box.count[2];
    sheaf_tallies tallies = sheaf_tallies_in(counts, tomo_is_cone(state) ? 0 : SHEAF_TALLIES);
    tallies.counted = (sheaf_range){share.counted.first - share.rays.first[1], share.counted.count};
    return tomo_prepare(&state->tools.preparer, &reading, 0, input, tomo_solver_rays(state->tools.solver) + first,
                        tallies);
}

/* A cone's are all under the first slice. */
static sheaf_status join_tallies(const tomo *state, const sheaf_worker *worker, const sheaf_part *part, int64_t *counts)
{
    if (worker->split != SHEAF_SPLIT_ITEMS)
        return sheaf_team_sum(worker->team, counts, SHEAF_INT64, part->items.count * SHEAF_TALLIES);
    if (!tomo_is_cone(state))
        return SHEAF_OK;
    SHEAF_CHECK(sheaf_team_sum(worker->team, counts, SHEAF_INT64, SHEAF_TALLIES));
    return worker->rank > 0
               ? worker->device->ops->clear(worker->device, counts, SHEAF_TALLIES * (int64_t)sizeof *counts)
               : SHEAF_OK;
}

/* The iterations that take a device about a second, or a tenth of them all. */
static int64_t stretch_of(const tomo *state, const sheaf_worker *worker)
{
    const double updates = (double)sheaf_box_elements(tomo_output_box(state, (sheaf_range){0, state->division.items})) *
                           state->scan.flat.geometry.views;
    return (int64_t)ceil(
        fmin((worker->device->kind == SHEAF_CUDA ? 3e11 : 1e8) / updates, (double)state->options.iterations / 10));
}

static sheaf_status iterate(const tomo *state, const sheaf_worker *worker)
{
    tomo_solver *solver = state->tools.solver;
    const int64_t iterations = state->options.iterations;
    int64_t done = 0;
    sheaf_snapshot snapshot = tomo_solver_snapshot(solver);
    if (tomo_is_coupled(state))
        SHEAF_CHECK(sheaf_checkpoint_restore(worker, &snapshot, &done));
    for (const int64_t stretch = stretch_of(state, worker); tomo_is_coupled(state) && done + stretch < iterations;
         done += stretch) {
        SHEAF_CHECK(tomo_solver_iterate(solver, (int)done, (int)(done + stretch)));
        snapshot = tomo_solver_snapshot(solver);
        SHEAF_CHECK(sheaf_checkpoint_offer(worker, &snapshot, done + stretch));
    }
    return tomo_solver_iterate(solver, (int)done, (int)iterations);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    tomo *state = job_state;
    SHEAF_CHECK(tomo_clear_tallies(worker->device, part, results[TOMO_REPAIRS]));
    SHEAF_CHECK(take_rays(state, worker, part, input, results[TOMO_REPAIRS]));
    if (part->pass + 1 < part->passes)
        return SHEAF_OK;
    SHEAF_CHECK(join_tallies(state, worker, part, results[TOMO_REPAIRS]));
    SHEAF_CHECK(tomo_solver_start(state->tools.solver, (int)part->items.count, tomo_values(state, results),
                                  results[TOMO_RESIDUALS]));
    SHEAF_CHECK(iterate(state, worker));
    return tomo_finish_values(state, worker->device, part, 0, results);
}

sheaf_phase tomo_solver_phase(const tomo *state)
{
    sheaf_phase phase = tomo_slab_phase(state);
    phase.measure = measure;
    phase.begin = begin;
    phase.load = load;
    phase.compute = compute;
    if (tomo_is_coupled(state)) {
        phase.indivisible = true;
        phase.rounds = state->options.iterations;
        phase.cpu_piece = 0;
        phase.splits[SHEAF_SPLIT_ITEMS] = "slabs";
        phase.count_passes = count_passes;
    }
    return phase;
}
