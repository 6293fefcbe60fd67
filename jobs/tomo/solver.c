#include "jobs/tomo/solver.h"

#include "jobs/tomo/options.h"
#include "kernels/device/pool.h"
#include "kernels/tomo/solver_steps.h"

#include <stdlib.h>

enum { POWER_ITERATIONS = 10 };

struct tomo_solver {
    tomo_problem problem;
    sheaf_worker worker;
    tomo_share share;
    tomo_system *system;
    sheaf_pool pool;
    sheaf_iterate work;
    sheaf_totals totals;
    double *residual, *residuals; /* squared: the latest of each problem, and all */
    bool weighed;
};

typedef __typeof__(sheaf_descend) update;
typedef __typeof__(sheaf_weigh_residual) summing_update;

static bool is_coupled(const tomo_solver *solver)
{
    return solver->problem.cone || solver->problem.gradient_3d;
}

static int problems(const tomo_solver *solver)
{
    return is_coupled(solver) ? 1 : solver->work.voxels.slices;
}

static void shape_work(tomo_solver *solver, int slices)
{
    const sheaf_geometry *geometry = &solver->problem.scan.flat.geometry;
    const int64_t *rays = solver->share.rays.count;
    solver->work.voxels = sheaf_image_slab(slices, geometry->rows, geometry->columns);
    solver->work.rays = sheaf_sinogram_slab(solver->problem.cone ? (int)rays[1] : slices, (int)rays[0], (int)rays[2]);
}

/* Outside a cone, one slice's weights serve them all. */
static int weighed_slices(const tomo_solver *solver)
{
    return solver->problem.cone ? (int)solver->share.slices.count : 1;
}

static void take_weights(tomo_solver *solver, sheaf_grid *weights, sheaf_slab slab)
{
    SHEAF_POOL_NEW(&solver->pool, &weights->values, sheaf_slab_elements(slab));
    weights->slab = slab;
    weights->slab.slice_stride *= solver->problem.cone;
}

static sheaf_status take_memory(tomo_solver *solver)
{
    const tomo_problem *problem = &solver->problem;
    sheaf_pool *pool = &solver->pool;
    sheaf_iterate *work = &solver->work;
    shape_work(solver, weighed_slices(solver));
    if (problem->method != TOMO_CGLS)
        take_weights(solver, &work->voxel_weights, work->voxels);
    if (problem->method == TOMO_SIRT || problem->method == TOMO_TV)
        take_weights(solver, &work->ray_weights, work->rays);

    shape_work(solver, (int)solver->share.slices.count);
    const int64_t voxels = sheaf_slab_elements(work->voxels), rays = sheaf_slab_elements(work->rays);
    const int64_t halo = problem->gradient_3d ? work->voxels.slice_stride : 0;
    SHEAF_POOL_NEW(pool, &work->measured, rays);
    SHEAF_POOL_NEW(pool, &work->projected, rays);
    SHEAF_POOL_NEW(pool, &work->returned, voxels + halo);
    if (problem->method == TOMO_CGLS)
        SHEAF_POOL_NEW(pool, &work->direction, voxels);
    if (problem->method == TOMO_TV) {
        SHEAF_POOL_NEW(pool, &work->dual, rays);
        SHEAF_POOL_NEW(pool, &work->slopes[0], voxels);
        SHEAF_POOL_NEW(pool, &work->slopes[1], voxels);
    }
    if (halo && SHEAF_POOL_NEW(pool, &work->slopes[2], halo + voxels))
        work->slopes[2] += halo;

    double **const scalars[] = {&work->gradient_norm, &work->last_gradient_norm, &work->curvature, &work->descent,
                                &solver->residual};
    for (int index = 0; index < SHEAF_COUNT(scalars); index++)
        SHEAF_POOL_NEW(pool, scalars[index], problems(solver));
    SHEAF_POOL_NEW(pool, &solver->totals.planes, sheaf_max(work->voxels.slices, work->rays.slices));
    SHEAF_POOL_NEW(pool, &solver->totals.lines,
                   sheaf_max(voxels / work->voxels.columns, sheaf_max(rays / work->rays.columns, 1)));
    return pool->status;
}

sheaf_status tomo_solver_measure(const tomo_problem *problem, const sheaf_worker *worker, sheaf_needs *needs)
{
    tomo_solver solver = {*problem, *worker, tomo_share_of(&problem->scan, problem->cone, worker)};
    take_memory(&solver);
    needs->work_bytes += solver.pool.bytes;
    return tomo_system_measure(&problem->scan, problem->cone, worker, needs);
}

sheaf_status tomo_solver_create(const tomo_problem *problem, const sheaf_worker *worker, tomo_solver **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    tomo_solver *solver = *result;
    const tomo_share share = tomo_share_of(&problem->scan, problem->cone, worker);
    const double length = tomo_voxel_length(&problem->scan);
    *solver = (tomo_solver){*problem, *worker, share, .pool = {worker->device}};
    solver->work = (sheaf_iterate){
        .counted = {share.counted.first - share.rays.first[1], share.counted.count},
        .problem_stride = !is_coupled(solver),
        .circle = problem->circle ? sheaf_circle_in(&problem->scan.flat.geometry) : (sheaf_circle){0},
        .lower = (float)(problem->lower * length),
        .upper = (float)(problem->upper * length),
        .relaxation = (float)problem->relaxation,
        .strength = (float)problem->strength,
        .voxels_per_length = (float)(1 / length),
        .continues = share.slices.first + share.slices.count < problem->scan.heights.slices,
    };
    SHEAF_CHECK(take_memory(solver));
    return tomo_system_create(&problem->scan, problem->cone, worker, &solver->system);
}

void tomo_solver_destroy(tomo_solver *solver)
{
    if (!solver)
        return;
    tomo_system_destroy(solver->system);
    sheaf_pool_release(&solver->pool);
    free(solver);
}

float *tomo_solver_rays(const tomo_solver *solver)
{
    return solver->work.measured;
}

static sheaf_status clear(const tomo_solver *solver, float *values, int64_t count)
{
    return solver->worker.device->ops->clear(solver->worker.device, values, count * (int64_t)sizeof *values);
}

static sheaf_status apply(const tomo_solver *solver, update *step, sheaf_slab over)
{
    return step(solver->worker.device, &solver->work, sheaf_slab_extent(over));
}

/* This rank's sum for each problem. */
static sheaf_status sum(const tomo_solver *solver, summing_update *step, sheaf_slab over, double *sums)
{
    sheaf_device *device = solver->worker.device;
    const sheaf_totals totals = {sums, solver->totals.lines};
    SHEAF_CHECK(step(device, &solver->work, sheaf_slab_extent(over), is_coupled(solver) ? solver->totals : totals));
    if (!is_coupled(solver))
        return SHEAF_OK;
    return sheaf_add_scalars(device, &(sheaf_scalars){solver->totals.planes}, (sheaf_extent){1, 1, over.slices},
                             totals);
}

static sheaf_status sum_rays(const tomo_solver *solver, summing_update *step, double *sums)
{
    SHEAF_CHECK(sum(solver, step, solver->work.rays, sums));
    return sheaf_team_sum(solver->worker.team, sums, SHEAF_FLOAT64, problems(solver));
}

/* The team adds up its residuals once, at the end. */
static sheaf_status record(const tomo_solver *solver, summing_update *step, int iteration)
{
    const sheaf_scalars history = {solver->residual, solver->residuals + iteration, solver->problem.iterations + 1};
    SHEAF_CHECK(sum(solver, step, solver->work.rays, solver->residual));
    return sheaf_spread_scalars(solver->worker.device, &history, (sheaf_extent){1, 1, problems(solver)});
}

static sheaf_status forward(const tomo_solver *solver, const float *voxels, float *rays)
{
    return tomo_system_forward(solver->system, voxels, rays, solver->work.voxels.slices);
}

static sheaf_status back(const tomo_solver *solver, const float *rays, float *voxels)
{
    return tomo_system_back(solver->system, rays, voxels, solver->work.voxels.slices);
}

static sheaf_status find_gradient(const tomo_solver *solver, const float *rays)
{
    const sheaf_iterate *work = &solver->work;
    SHEAF_CHECK(back(solver, rays, work->returned));
    SHEAF_CHECK(sum(solver, sheaf_measure_gradient, work->voxels, work->gradient_norm));
    return solver->worker.split == SHEAF_SPLIT_ITEMS
               ? sheaf_team_sum(solver->worker.team, work->gradient_norm, SHEAF_FLOAT64, 1)
               : SHEAF_OK;
}

static sheaf_status weigh_with(const tomo_solver *solver, __typeof__(sheaf_invert) *step, sheaf_weighing weighing)
{
    return step(solver->worker.device, &weighing, sheaf_slab_extent(weighing.array.slab));
}

static sheaf_status weigh(tomo_solver *solver)
{
    const tomo_problem *problem = &solver->problem;
    const sheaf_iterate *work = &solver->work;
    shape_work(solver, weighed_slices(solver));
    SHEAF_CHECK(weigh_with(solver, sheaf_fill_circle, (sheaf_weighing){{work->x, work->voxels}, work->circle, 1}));
    for (int iteration = 0; problem->method == TOMO_LANDWEBER && iteration < POWER_ITERATIONS; iteration++) {
        SHEAF_CHECK(forward(solver, work->x, work->projected));
        SHEAF_CHECK(find_gradient(solver, work->projected));
        SHEAF_CHECK(apply(solver, sheaf_normalise, work->voxels));
    }
    if (problem->method == TOMO_LANDWEBER)
        return SHEAF_OK;
    const float neighbours = problem->method != TOMO_TV ? 0.0f : problem->gradient_3d ? 6.0f : 4.0f;
    SHEAF_CHECK(forward(solver, work->x, work->ray_weights.values));
    SHEAF_CHECK(weigh_with(solver, sheaf_invert, (sheaf_weighing){work->ray_weights}));
    SHEAF_CHECK(weigh_with(solver, sheaf_fill_circle, (sheaf_weighing){{work->projected, work->rays}, .number = 1}));
    SHEAF_CHECK(back(solver, work->projected, work->voxel_weights.values));
    return weigh_with(solver, sheaf_invert, (sheaf_weighing){work->voxel_weights, .number = neighbours});
}

/* SIRT and Landweber. */
static sheaf_status start_descent(tomo_solver *solver)
{
    return record(solver, sheaf_weigh_residual, 0);
}

static sheaf_status descend(tomo_solver *solver, int iteration)
{
    const sheaf_iterate *work = &solver->work;
    SHEAF_CHECK(back(solver, work->projected, work->returned));
    SHEAF_CHECK(apply(solver, sheaf_descend, work->voxels));
    SHEAF_CHECK(forward(solver, work->x, work->projected));
    return record(solver, sheaf_weigh_residual, iteration);
}

static sheaf_status start_conjugate_gradients(tomo_solver *solver)
{
    sheaf_iterate *work = &solver->work;
    sheaf_device *device = solver->worker.device;
    double *const zeroed[] = {work->gradient_norm, work->curvature}; /* a ratio over 0 is 0 */
    for (int index = 0; index < SHEAF_COUNT(zeroed); index++)
        SHEAF_CHECK(device->ops->clear(device, zeroed[index], problems(solver) * (int64_t)sizeof(double)));
    SHEAF_CHECK(clear(solver, work->direction, sheaf_slab_elements(work->voxels)));
    return record(solver, sheaf_reduce_residual, 0);
}

static sheaf_status conjugate_gradients(tomo_solver *solver, int iteration)
{
    sheaf_iterate *work = &solver->work;
    double *const spare = work->last_gradient_norm;
    work->last_gradient_norm = work->gradient_norm;
    work->gradient_norm = spare;
    SHEAF_CHECK(find_gradient(solver, work->measured));
    SHEAF_CHECK(apply(solver, sheaf_turn_direction, work->voxels));
    SHEAF_CHECK(forward(solver, work->direction, work->projected));
    SHEAF_CHECK(sum_rays(solver, sheaf_measure_curvature, work->curvature));
    SHEAF_CHECK(sum_rays(solver, sheaf_measure_descent, work->descent));
    SHEAF_CHECK(apply(solver, sheaf_advance, work->voxels));
    return record(solver, sheaf_reduce_residual, iteration);
}

/* Gives the slice at one end of an array to the next (1) or the previous (-1) rank, as the one beyond its other end. */
static sheaf_status pass_halo(const tomo_solver *solver, float *values, int step)
{
    const sheaf_slab slab = solver->work.voxels;
    if (!solver->problem.gradient_3d || solver->worker.split != SHEAF_SPLIT_ITEMS)
        return SHEAF_OK;
    return sheaf_team_shift(
        solver->worker.team, step, values + sheaf_slab_line(slab, step > 0 ? slab.slices - 1 : 0, 0),
        values + sheaf_slab_line(slab, step > 0 ? -1 : slab.slices, 0), slab.slice_stride * (int64_t)sizeof *values);
}

static sheaf_status start_primal_dual(tomo_solver *solver)
{
    const sheaf_iterate *work = &solver->work;
    for (int axis = 0; axis < 3 && work->slopes[axis]; axis++) {
        const int64_t halo = axis == 2 ? work->voxels.slice_stride : 0;
        SHEAF_CHECK(clear(solver, work->slopes[axis] - halo, halo + sheaf_slab_elements(work->voxels)));
    }
    SHEAF_CHECK(apply(solver, sheaf_start_dual, work->rays));
    return record(solver, sheaf_update_dual, 0);
}

static sheaf_status primal_dual(tomo_solver *solver, int iteration)
{
    const sheaf_iterate *work = &solver->work;
    SHEAF_CHECK(back(solver, work->projected, work->returned));
    SHEAF_CHECK(apply(solver, sheaf_update_primal, work->voxels));
    SHEAF_CHECK(pass_halo(solver, work->returned, -1));
    SHEAF_CHECK(apply(solver, sheaf_update_slopes, work->voxels));
    SHEAF_CHECK(pass_halo(solver, work->slopes[2], 1));
    SHEAF_CHECK(forward(solver, work->x, work->projected));
    return record(solver, sheaf_update_dual, iteration);
}

/* The bounds hold exactly in the caller's unit too. */
static sheaf_status conclude(const tomo_solver *solver)
{
    sheaf_device *device = solver->worker.device;
    const int count = problems(solver) * (solver->problem.iterations + 1);
    sheaf_iterate work = solver->work;
    work.lower = (float)solver->problem.lower;
    work.upper = (float)solver->problem.upper;
    SHEAF_CHECK(sheaf_restore_unit(device, &work, sheaf_slab_extent(work.voxels)));
    SHEAF_CHECK(sheaf_team_sum(solver->worker.team, solver->residuals, SHEAF_FLOAT64, count));
    return sheaf_root_scalars(device, &(sheaf_scalars){solver->residuals, solver->residuals},
                              (sheaf_extent){1, 1, count});
}

static const struct {
    sheaf_status (*start)(tomo_solver *solver);
    sheaf_status (*iterate)(tomo_solver *solver, int iteration);
} methods[] = {
    [TOMO_SIRT] = {start_descent, descend},
    [TOMO_CGLS] = {start_conjugate_gradients, conjugate_gradients},
    [TOMO_LANDWEBER] = {start_descent, descend},
    [TOMO_TV] = {start_primal_dual, primal_dual},
};

sheaf_status tomo_solver_start(tomo_solver *solver, int slices, float *x, double *residuals)
{
    const sheaf_iterate *work = &solver->work;
    solver->work.x = x;
    solver->residuals = residuals;
    if (!solver->weighed && solver->problem.method != TOMO_CGLS)
        SHEAF_CHECK(weigh(solver));
    solver->weighed = true;
    shape_work(solver, slices);
    SHEAF_CHECK(clear(solver, work->x, sheaf_slab_elements(work->voxels)));
    SHEAF_CHECK(clear(solver, work->projected, sheaf_slab_elements(work->rays)));
    return methods[solver->problem.method].start(solver);
}

sheaf_status tomo_solver_iterate(tomo_solver *solver, int done, int end)
{
    sheaf_status status = SHEAF_OK;
    SHEAF_CHECK(sheaf_team_begin_queue(solver->worker.team));
    for (int iteration = done + 1; iteration <= end && status == SHEAF_OK; iteration++)
        status = methods[solver->problem.method].iterate(solver, iteration);
    if (status == SHEAF_OK && end == solver->problem.iterations)
        status = conclude(solver);
    return sheaf_team_end_queue(solver->worker.team, status);
}

sheaf_snapshot tomo_solver_snapshot(const tomo_solver *solver)
{
    const sheaf_iterate *work = &solver->work;
    const int64_t voxels = sheaf_slab_elements(work->voxels) * (int64_t)sizeof(float),
                  rays = sheaf_slab_elements(work->rays) * (int64_t)sizeof(float);
    const int64_t scalars = problems(solver) * (int64_t)sizeof(double), halo = work->voxels.slice_stride;
    sheaf_snapshot snapshot = {0};
    sheaf_snapshot_add(&snapshot, solver->residuals, scalars * (solver->problem.iterations + 1));
    sheaf_snapshot_add(&snapshot, work->x, voxels);
    sheaf_snapshot_add(&snapshot, work->direction ? work->measured : work->projected, rays);
    sheaf_snapshot_add(&snapshot, work->direction, voxels);
    sheaf_snapshot_add(&snapshot, work->gradient_norm, scalars);
    sheaf_snapshot_add(&snapshot, work->dual, rays);
    sheaf_snapshot_add(&snapshot, work->slopes[0], voxels);
    sheaf_snapshot_add(&snapshot, work->slopes[1], voxels);
    if (work->slopes[2])
        sheaf_snapshot_add(&snapshot, work->slopes[2] - halo, voxels + halo * (int64_t)sizeof(float));
    return snapshot;
}
