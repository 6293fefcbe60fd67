#include "kernels/destripe/solver.h"

#include "kernels/destripe/band.h"
#include "kernels/destripe/fused.h"
#include "kernels/destripe/pixel_steps.h"
#include "kernels/destripe/spectral_steps.h"
#include "kernels/device/pool.h"

#include <limits.h>
#include <stdlib.h>

enum { CHECK_EVERY = 5 };
enum { PIXEL_SLACK, SPECTRAL_SLACK, VARIATION, NOISE_ENERGY, MEASURES };

struct sheaf_stripe_solver {
    sheaf_device *device;
    sheaf_pool pool;
    sheaf_band band;              /* on the host */
    const sheaf_fused_ops *fused; /* or NULL */
    sheaf_fused_plan plan;
    sheaf_stripe_pixels pixels;
    sheaf_stripe_spectra spectra;
    sheaf_fft *fft;
    const float *synthesis, *analysis;
    sheaf_image_state *states, *host_states;
    sheaf_totals totals; /* of all the measures */
    double *measures;    /* [measure][image]; pinned, or waiting for it would hold up other threads' copies */
};

static bool is_volume(const sheaf_stripe_solver *solver)
{
    return solver->pixels.grid.image[0] > 1;
}

static void lay_out(sheaf_stripe_solver *solver, const sheaf_stripe_grid *grid, int batch)
{
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    sheaf_stripe_spectra *spectra = &solver->spectra;
    const int *image = grid->image, *size = grid->size, half = size[2] / 2 + 1;
    int lines = size[0] * size[1];
    *spectra =
        (sheaf_stripe_spectra){lines, half, .last_doubled = (size[2] - 1) / 2, .scale = 1 / (float)sheaf_voxels(size)};
    solver->pixels =
        (sheaf_stripe_pixels){{batch, image[1], image[2], sheaf_stripe_pass_rows(solver->device),
                               .tiles = (int)sheaf_ceil_div(image[2], sheaf_stripe_pass_tile(solver->device, image[2])),
                               grid->free_boundary, .pitch = 2 * half},
                              *grid};
    if (solver->band.frequencies > 0) {
        spectra->paired = true;
        spectra->lines = 2 * solver->band.frequencies;
        pass->strip_rows = solver->band.strip_rows;
        pass->pitch = size[2];
        lines = solver->band.strips * SHEAF_STRIP_TERMS;
    } else if (solver->fused) {
        spectra->transposed = true;
        spectra->lines = half;
        spectra->columns = size[1];
        pass->strip_rows = solver->plan.strip_rows;
        pass->tiles = solver->plan.tiles;
        pass->pitch = 2 * (int)sheaf_round_up(half, SHEAF_FUSED_SQUARE);
        lines = (int)sheaf_round_up(image[1] + 1, SHEAF_FUSED_SQUARE);
    }
    pass->strips = (int)sheaf_ceil_div(image[1], pass->strip_rows);
    pass->stride = (int64_t)pass->pitch * lines;
}

static int64_t dual_pairs(const sheaf_stripe_solver *solver)
{
    const int64_t pixels = solver->pixels.pass.count * sheaf_voxels(solver->pixels.grid.image);
    return is_volume(solver) ? sheaf_ceil_div(3 * pixels, 2) : pixels;
}

static int64_t spectrum_values(const sheaf_stripe_solver *solver)
{
    return (int64_t)solver->spectra.lines * solver->spectra.columns;
}

static sheaf_status take_memory(sheaf_stripe_solver *solver)
{
    sheaf_pool *pool = &solver->pool;
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    const int64_t batch = pass->count, values = batch * spectrum_values(solver);
    SHEAF_POOL_NEW(pool, &pass->dual, dual_pairs(solver));
    SHEAF_POOL_NEW(pool, &pass->next_dual, is_volume(solver) ? 0 : dual_pairs(solver));
    SHEAF_POOL_NEW(pool, &pass->stripes, batch * pass->stride);
    SHEAF_POOL_NEW(pool, &pass->divergence, batch * pass->stride);
    SHEAF_POOL_NEW(pool, &pass->sums, batch * pass->strips * pass->tiles);
    SHEAF_POOL_NEW(pool, &solver->spectra.values, solver->spectra.paired || solver->fused ? values : 0);
    SHEAF_POOL_NEW(pool, &solver->spectra.memory, values);
    SHEAF_POOL_NEW(pool, &solver->spectra.noise, values);
    SHEAF_POOL_NEW(pool, &solver->totals.planes, batch * MEASURES);
    SHEAF_POOL_NEW(pool, &solver->totals.lines, batch * sheaf_max(solver->spectra.lines, pass->strips));
    pass->states = solver->spectra.states = SHEAF_POOL_NEW(pool, &solver->states, batch);
    return pool->status;
}

/* A band takes less. Beside the pool are the powers, and as much again as cuFFT transforms. Fused transforms take that
 * for their values instead, and a little along each side. */
int64_t sheaf_stripe_solver_bytes(const sheaf_device *device, const sheaf_stripe_grid *grid, int batch)
{
    sheaf_stripe_solver solver = {(sheaf_device *)device};
    lay_out(&solver, grid, batch);
    take_memory(&solver);
    const int64_t sides = ((int64_t)grid->size[1] + grid->size[2]) * 2 * SHEAF_FUSED_SQUARE;
    const int64_t on_card = device->kind == SHEAF_CUDA ? batch * (spectrum_values(&solver) + sides) : 0;
    return solver.pool.bytes + (spectrum_values(&solver) + on_card) * (int64_t)sizeof(sheaf_pair);
}

int64_t sheaf_stripe_solver_host_bytes(const sheaf_stripe_grid *grid)
{
    return sheaf_voxels(grid->size) * (int64_t)(sizeof(double) + sizeof(float));
}

static const sheaf_fused_ops *plan_fusion(const sheaf_device *device, const sheaf_stripe_grid *grid, int batch,
                                          sheaf_fused_plan *plan)
{
    const sheaf_fused_ops *fused = SHEAF_IF_CUDA(&sheaf_fused_cuda);
    return fused && device->kind == SHEAF_CUDA && fused->plan(device, grid, batch, plan) ? fused : NULL;
}

/* As sheaf_spectra_fill takes it. */
static sheaf_status find_order(sheaf_stripe_solver *solver, int *order)
{
    const sheaf_stripe_spectra *spectra = &solver->spectra;
    const int rows = solver->pixels.grid.size[1];
    if (solver->fused)
        return solver->fused->arrange(&solver->plan, &solver->pool, order, order + spectra->lines);
    for (int line = 0; line < spectra->lines; line++)
        order[line] = !spectra->paired ? line : line % 2 ? (rows - line / 2) % rows : line / 2;
    for (int column = 0; column < spectra->columns; column++)
        order[spectra->lines + column] = column;
    return SHEAF_OK;
}

static sheaf_status plan_transforms(sheaf_stripe_solver *solver)
{
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    const sheaf_band *band = &solver->band;
    const int *size = solver->pixels.grid.size, lines = solver->spectra.lines;
    sheaf_fft_shape shape = {pass->count, .real = true};
    for (int axis = solver->spectra.paired ? 2 : 0; axis < 3; axis++)
        if (size[axis] > 1 || axis == 2)
            shape.lengths[shape.rank++] = size[axis];
    if (!solver->spectra.paired)
        return solver->device->ops->fft_create(solver->device, &shape, &solver->fft);
    shape.count *= lines;
    SHEAF_POOL_COPY(&solver->pool, &pass->basis, band->basis, (band->strip_rows + 1) * SHEAF_STRIP_TERMS);
    SHEAF_POOL_COPY(&solver->pool, &solver->synthesis, band->synthesis,
                    (int64_t)band->strips * SHEAF_STRIP_TERMS * lines);
    SHEAF_POOL_COPY(&solver->pool, &solver->analysis, band->analysis,
                    (int64_t)band->strips * SHEAF_STRIP_TERMS * lines);
    SHEAF_CHECK(solver->pool.status);
    return solver->device->ops->fft_create(solver->device, &shape, &solver->fft);
}

sheaf_status sheaf_stripe_solver_create(sheaf_device *device, const sheaf_stripe_model *model, int batch,
                                        sheaf_stripe_solver **result)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_stripe_grid grid = sheaf_stripe_grid_of(model);
    float *powers[SHEAF_POWERS] = {0};
    int *order = NULL;
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_stripe_solver *solver = *result;
    solver->device = solver->pool.device = device;
    if (sheaf_voxels(grid.size) + 2 * (int64_t)grid.size[0] * grid.size[1] > INT_MAX)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "with its margins an image has more than 2^31 pixels; try --boundary periodic");
    SHEAF_TRY(SHEAF_NEW(&solver->host_states, batch));
    SHEAF_TRY(
        device->ops->allocate_pinned((int64_t)MEASURES * batch * (int64_t)sizeof(double), (void **)&solver->measures));
    SHEAF_TRY(sheaf_stripe_powers(model, &grid, device->threads, powers));
    SHEAF_TRY(sheaf_band_find(&grid, powers, &solver->band));
    solver->fused = solver->band.frequencies == 0 ? plan_fusion(device, &grid, batch, &solver->plan) : NULL;
    lay_out(solver, &grid, batch);
    SHEAF_TRY(take_memory(solver));
    SHEAF_TRY(SHEAF_NEW(&order, solver->spectra.lines + solver->spectra.columns));
    SHEAF_TRY(find_order(solver, order));
    SHEAF_TRY(sheaf_spectra_fill(&solver->spectra, &grid, order, powers, &solver->pool));
    SHEAF_TRY(solver->fused ? SHEAF_OK : plan_transforms(solver));
done:
    free(order);
    for (int part = 0; part < SHEAF_POWERS; part++)
        free(powers[part]);
    return status;
}

void sheaf_stripe_solver_destroy(sheaf_stripe_solver *solver)
{
    if (!solver)
        return;
    solver->device->ops->fft_destroy(solver->fft);
    sheaf_pool_release(&solver->pool);
    sheaf_band_release(&solver->band);
    free(solver->host_states);
    solver->device->ops->release_pinned(solver->measures);
    free(solver);
}

static sheaf_extent image_extent(const sheaf_stripe_solver *solver)
{
    const int *image = solver->pixels.grid.image;
    return (sheaf_extent){solver->pixels.pass.count, image[0] * image[1], image[2]};
}

static sheaf_extent spectral_extent(const sheaf_stripe_solver *solver)
{
    return (sheaf_extent){solver->pixels.pass.count, solver->spectra.lines, solver->spectra.columns};
}

static sheaf_status pass_over_pixels(sheaf_stripe_solver *solver)
{
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    if (is_volume(solver)) {
        SHEAF_CHECK(sheaf_volume_advance(solver->device, &solver->pixels, image_extent(solver)));
        return sheaf_volume_diverge(solver->device, &solver->pixels, image_extent(solver));
    }
    SHEAF_CHECK(solver->fused ? solver->fused->pass(solver->device, &solver->plan, pass)
                              : sheaf_stripe_pass_run(solver->device, pass));
    sheaf_pair *old = pass->dual;
    pass->dual = pass->next_dual;
    pass->next_dual = old;
    return SHEAF_OK;
}

static sheaf_status analyse(sheaf_stripe_solver *solver)
{
    sheaf_device *device = solver->device;
    sheaf_stripe_spectra *spectra = &solver->spectra;
    const sheaf_stripe_pass *pass = &solver->pixels.pass;
    const sheaf_extent image = image_extent(solver);
    const int columns = solver->pixels.grid.size[2];
    if (solver->fused)
        return pass->measures ? solver->fused->analyse(device, &solver->plan, pass, spectra) : SHEAF_OK;
    if (spectra->paired) {
        SHEAF_CHECK(device->ops->multiply(device, &(sheaf_product){solver->analysis, pass->divergence,
                                                                   (float *)spectra->values, pass->count,
                                                                   spectra->lines, pass->strips * SHEAF_STRIP_TERMS,
                                                                   columns, pass->pitch, 2 * spectra->columns}));
    } else {
        spectra->values = (sheaf_pair *)pass->divergence;
        SHEAF_CHECK(sheaf_clear_right_margin(device, &solver->pixels,
                                             (sheaf_extent){image.planes, spectra->lines, columns - image.columns}));
        SHEAF_CHECK(sheaf_clear_lower_margin(
            device, &solver->pixels, (sheaf_extent){image.planes, spectra->lines - image.lines, image.columns}));
    }
    return device->ops->fft_run(device, solver->fft, (float *)spectra->values, false);
}

static sheaf_status synthesise(sheaf_stripe_solver *solver)
{
    sheaf_device *device = solver->device;
    const sheaf_stripe_spectra *spectra = &solver->spectra;
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    if (solver->fused)
        return solver->fused->filter(device, &solver->plan, pass, spectra);
    sheaf_extent extent = spectral_extent(solver);
    extent.lines /= 1 + spectra->paired;
    SHEAF_CHECK((spectra->paired ? sheaf_band_filter : sheaf_spectra_filter)(device, spectra, extent));
    SHEAF_CHECK(device->ops->fft_run(device, solver->fft, (float *)spectra->values, true));
    if (spectra->paired)
        return device->ops->multiply(device,
                                     &(sheaf_product){solver->synthesis, (float *)spectra->values, pass->stripes,
                                                      pass->count, pass->strips * SHEAF_STRIP_TERMS, spectra->lines,
                                                      solver->pixels.grid.size[2], 2 * spectra->columns, pass->pitch});
    pass->divergence = pass->stripes;
    pass->stripes = (float *)spectra->values;
    return SHEAF_OK;
}

static sheaf_totals totals_of(const sheaf_stripe_solver *solver, int64_t measure)
{
    return (sheaf_totals){solver->totals.planes + measure * solver->pixels.pass.count, solver->totals.lines};
}

static sheaf_status measure(sheaf_stripe_solver *solver)
{
    sheaf_device *device = solver->device;
    const sheaf_stripe_pass *pass = &solver->pixels.pass;
    const bool volume = is_volume(solver);
    const sheaf_extent extent = volume ? image_extent(solver) : (sheaf_extent){pass->count, pass->strips, pass->tiles};
    SHEAF_CHECK((volume ? sheaf_volume_slack : sheaf_tiles_slack)(device, &solver->pixels, extent,
                                                                  totals_of(solver, PIXEL_SLACK)));
    SHEAF_CHECK((volume ? sheaf_total_variation : sheaf_tiles_variation)(device, &solver->pixels, extent,
                                                                         totals_of(solver, VARIATION)));
    SHEAF_CHECK(
        sheaf_spectra_slack(device, &solver->spectra, spectral_extent(solver), totals_of(solver, SPECTRAL_SLACK)));
    SHEAF_CHECK(
        sheaf_spectra_energy(device, &solver->spectra, spectral_extent(solver), totals_of(solver, NOISE_ENERGY)));
    return sheaf_device_copy_now(device, solver->measures, solver->totals.planes,
                                 (int64_t)MEASURES * pass->count * (int64_t)sizeof(double));
}

static sheaf_status send_states(sheaf_stripe_solver *solver)
{
    return sheaf_device_copy_now(solver->device, solver->states, solver->host_states,
                                 solver->pixels.pass.count * (int64_t)sizeof *solver->states);
}

/* Settles the images that are done, and counts the others. */
static sheaf_status judge(sheaf_stripe_solver *solver, const sheaf_stripe_rule *rule, int iteration,
                          sheaf_stripe_problem *problems, int *solving)
{
    const int64_t batch = solver->pixels.pass.count, before = *solving;
    SHEAF_CHECK(measure(solver));
    for (int image = 0; image < batch; image++) {
        sheaf_image_stage *stage = &solver->host_states[image].stage;
        sheaf_stripe_problem *problem = &problems[image];
        const double *own = solver->measures + image;
        if (*stage != SHEAF_SOLVING) {
            *stage = SHEAF_AT_REST;
            continue;
        }
        problem->iterations = iteration;
        problem->gap = (own[PIXEL_SLACK * batch] + own[SPECTRAL_SLACK * batch]) / problem->variation;
        problem->energy = own[VARIATION * batch] + own[NOISE_ENERGY * batch];
        if (iteration == rule->iterations || !(problem->gap > rule->gap)) {
            *stage = SHEAF_SETTLING;
            --*solving;
        }
    }
    if (*solving == before)
        return SHEAF_OK;
    SHEAF_CHECK(send_states(solver));
    if (solver->fused)
        return solver->fused->settle(solver->device, &solver->plan, &solver->pixels.pass);
    return sheaf_settle_stripes(solver->device, &solver->pixels, image_extent(solver));
}

static sheaf_status start(sheaf_stripe_solver *solver, const sheaf_stripe_problem *problems, int *solving)
{
    sheaf_device *device = solver->device;
    const sheaf_stripe_pass *pass = &solver->pixels.pass;
    const int64_t spectral_bytes = pass->count * spectrum_values(solver) * (int64_t)sizeof(sheaf_pair),
                  stripe_bytes = pass->count * pass->stride * (int64_t)sizeof(float);
    for (int image = 0; image < pass->count; image++) {
        const sheaf_stripe_problem *problem = &problems[image];
        solver->host_states[image] = (sheaf_image_state){problem->variation > 0 ? SHEAF_SOLVING : SHEAF_AT_REST,
                                                         {(float)problem->strengths[0], (float)problem->strengths[1]}};
        *solving += problem->variation > 0;
    }
    SHEAF_CHECK(send_states(solver));
    SHEAF_CHECK(device->ops->clear(device, pass->dual, dual_pairs(solver) * (int64_t)sizeof(sheaf_pair)));
    SHEAF_CHECK(device->ops->clear(device, pass->stripes, stripe_bytes));
    SHEAF_CHECK(device->ops->clear(device, pass->divergence, solver->spectra.paired ? stripe_bytes : 0));
    SHEAF_CHECK(device->ops->clear(device, solver->spectra.memory, spectral_bytes));
    return device->ops->clear(device, solver->spectra.noise, spectral_bytes);
}

static bool is_checked(const sheaf_stripe_rule *rule, int iteration)
{
    return iteration == rule->iterations || (rule->gap > 0 && iteration % CHECK_EVERY == 0);
}

sheaf_status sheaf_stripe_solve(sheaf_stripe_solver *solver, const sheaf_stripe_rule *rule, float *images,
                                sheaf_stripe_problem *problems)
{
    sheaf_stripe_pass *pass = &solver->pixels.pass;
    int solving = 0;
    pass->images = images;
    pass->relaxation = solver->spectra.relaxation = (float)rule->relaxation;
    SHEAF_CHECK(start(solver, problems, &solving));
    for (int iteration = 1; solving > 0; iteration++) {
        pass->gain = iteration == 1 ? 1 : pass->relaxation;
        pass->measures = is_checked(rule, iteration);
        solver->spectra.keeps_noise = is_checked(rule, iteration + 1);
        SHEAF_CHECK(pass_over_pixels(solver));
        SHEAF_CHECK(analyse(solver));
        SHEAF_CHECK(pass->measures ? judge(solver, rule, iteration, problems, &solving) : SHEAF_OK);
        SHEAF_CHECK(solving > 0 ? synthesise(solver) : SHEAF_OK);
    }
    return SHEAF_OK;
}
