#include "jobs/lgcp/dynamics.h"

#include "kernels/lgcp/likelihood_steps.h"
#include "kernels/lgcp/spectral_steps.h"

/* Among the workspace's totals. The first three are the same on every rank, and each has room for every field. */
enum {
    FIELD_ENERGY = 0,
    FIRST_KINETIC = SHEAF_MOST_FIELDS,
    LAST_KINETIC = 2 * SHEAF_MOST_FIELDS,
    POINT_TERMS = 3 * SHEAF_MOST_FIELDS,
    STUDY_TERMS = 4 * SHEAF_MOST_FIELDS
};

static sheaf_extent in_a_line(int count)
{
    return (sheaf_extent){1, 1, count};
}

static int64_t spectrum_bytes(const lgcp_dynamics *dynamics)
{
    return dynamics->space.modes * (int64_t)sizeof(sheaf_pair);
}

static sheaf_status transform(const lgcp_dynamics *dynamics, bool inverse)
{
    sheaf_device *device = dynamics->worker.device;
    sheaf_fft *const forward[] = {dynamics->space.plane_fft, dynamics->space.depth_fft};
    for (int index = 0; index < 2; index++)
        if (forward[index ^ inverse])
            SHEAF_CHECK(
                device->ops->fft_run(device, forward[index ^ inverse], (float *)dynamics->space.work.spectra, inverse));
    return SHEAF_OK;
}

static sheaf_status weigh_studies(sheaf_device *device, const sheaf_lgcp *work)
{
    SHEAF_CHECK(sheaf_lgcp_expect(device, work, in_a_line(work->studies)));
    SHEAF_CHECK(sheaf_lgcp_weigh(device, work, in_a_line(work->effects ? work->publications : 0)));
    return sheaf_lgcp_pull(device, work, (sheaf_extent){1, work->columns + work->groups, work->studies});
}

static sheaf_status sum_residuals(const lgcp_dynamics *dynamics)
{
    const sheaf_lgcp *work = &dynamics->space.work;
    const int64_t unused = work->rasters ? 0 : work->cells;
    return sheaf_team_sum(dynamics->worker.team, work->residuals + unused, SHEAF_FLOAT32,
                          (int64_t)(1 + work->fields) * work->cells + work->columns - unused);
}

static sheaf_status find_residuals(const lgcp_dynamics *dynamics)
{
    sheaf_device *device = dynamics->worker.device;
    const sheaf_lgcp *work = &dynamics->space.work;
    SHEAF_CHECK(sheaf_lgcp_gather(device, work, lgcp_over_cells(work, 1)));
    SHEAF_CHECK(sheaf_lgcp_integrate(
        device, work,
        (sheaf_extent){1, (int)sheaf_ceil_div((int64_t)work->chunks * work->bundles, SHEAF_LGCP_RUN), SHEAF_LGCP_RUN}));
    SHEAF_CHECK(sheaf_lgcp_add_chunks(device, work, (sheaf_extent){1, work->groups, work->chunks}));
    SHEAF_CHECK(weigh_studies(device, work));
    SHEAF_CHECK(work->fields ? device->ops->clear(device, work->spectra, spectrum_bytes(dynamics)) : SHEAF_OK);
    SHEAF_CHECK((work->quads == 1 ? sheaf_lgcp_residuals_of_few : sheaf_lgcp_residuals_of_many)(
        device, work,
        (sheaf_extent){1, (int)sheaf_ceil_div(work->cells, 2 * (int64_t)SHEAF_LGCP_RUN), SHEAF_LGCP_RUN}));
    if (dynamics->worker.size == 1)
        return SHEAF_OK;
    SHEAF_CHECK(sum_residuals(dynamics));
    return sheaf_lgcp_lay_residuals(device, work, lgcp_over_cells(work, work->fields));
}

static sheaf_status find_fused_gradient(const lgcp_dynamics *dynamics)
{
    sheaf_device *device = dynamics->worker.device;
    const sheaf_lgcp *work = &dynamics->space.work;
    const sheaf_lgcp_fused_ops *fused = dynamics->space.fused;
    SHEAF_CHECK(fused->find_fields(device, work));
    SHEAF_CHECK(fused->integrate(device, work));
    SHEAF_CHECK(
        (sheaf_study_bytes(work) <= SHEAF_LGCP_STUDY_ROOM ? fused->weigh_studies : weigh_studies)(device, work));
    SHEAF_CHECK(fused->find_residuals(device, work));
    SHEAF_CHECK(dynamics->worker.size > 1 ? sum_residuals(dynamics) : SHEAF_OK);
    SHEAF_CHECK(sheaf_lgcp_correlate(device, work, lgcp_over_cells(work, work->rasters)));
    return fused->transform_residuals(device, work);
}

/* Leaves all that the next kick needs. */
static sheaf_status find_gradient(const lgcp_dynamics *dynamics)
{
    sheaf_device *device = dynamics->worker.device;
    const sheaf_lgcp *work = &dynamics->space.work;
    if (dynamics->space.fused)
        return find_fused_gradient(dynamics);
    SHEAF_CHECK(sheaf_lgcp_colour(device, work, lgcp_over_modes(work)));
    SHEAF_CHECK(transform(dynamics, true));
    SHEAF_CHECK(find_residuals(dynamics));
    SHEAF_CHECK(sheaf_lgcp_correlate(device, work, lgcp_over_cells(work, work->rasters + work->fields)));
    return transform(dynamics, false);
}

static sheaf_status move(const lgcp_dynamics *dynamics)
{
    const sheaf_lgcp *work = &dynamics->space.work;
    if (dynamics->space.fused)
        return dynamics->space.fused->move(dynamics->worker.device, work);
    SHEAF_CHECK(sheaf_lgcp_move_fields(dynamics->worker.device, work, lgcp_over_modes(work)));
    return sheaf_lgcp_move_scalars(dynamics->worker.device, work,
                                   (sheaf_extent){1, dynamics->model->parameter_count, sheaf_most_terms(work)});
}

static sheaf_status take_step(void *dynamics)
{
    SHEAF_CHECK(move(dynamics));
    return find_gradient(dynamics);
}

static sheaf_status set_motion(const lgcp_dynamics *dynamics, double kick, double drift)
{
    const sheaf_motion motion = {(float)kick, (float)drift, (float)tan(drift / 2), (float)sin(drift)};
    return dynamics->worker.device->ops->copy(dynamics->worker.device, dynamics->space.work.motion, &motion,
                                              sizeof motion);
}

/* With no momenta they are at rest. */
static sheaf_status set_scalars(const lgcp_dynamics *dynamics, const hmc_path *path, const double *position)
{
    sheaf_scalar scalars[HMC_MOST_SCALARS];
    const int count = dynamics->model->parameter_count;
    for (int index = 0; index < count; index++) {
        scalars[index] = dynamics->model->parameters[index].scalar;
        scalars[index].position = position[index];
        scalars[index].momentum = path ? path->momentum[index] : 0;
        scalars[index].variance = path ? path->variances[index] : 0;
    }
    return dynamics->worker.device->ops->copy(dynamics->worker.device, dynamics->space.work.scalars, scalars,
                                              count * (int64_t)sizeof *scalars);
}

static sheaf_totals totals_at(const lgcp_dynamics *dynamics, int place)
{
    return (sheaf_totals){dynamics->space.totals + place, dynamics->space.line_totals};
}

/* The first rank's stand for the team's, so that all decide alike. */
static sheaf_status add_energy(const lgcp_dynamics *dynamics, sheaf_pair *values, int place)
{
    const sheaf_lgcp_noise noise = {dynamics->space.work, values};
    return dynamics->worker.rank > 0
               ? SHEAF_OK
               : sheaf_lgcp_noise_energy(dynamics->worker.device, &noise, lgcp_over_modes(&noise.lgcp),
                                         totals_at(dynamics, place));
}

static sheaf_status clear_totals(const lgcp_dynamics *dynamics)
{
    return dynamics->worker.device->ops->clear(dynamics->worker.device, dynamics->space.totals,
                                               LGCP_TOTALS * (int64_t)sizeof(double));
}

static sheaf_status add_potential(const lgcp_dynamics *dynamics)
{
    sheaf_device *device = dynamics->worker.device;
    sheaf_lgcp work = dynamics->space.work;
    work.study_terms = dynamics->space.totals + STUDY_TERMS;
    SHEAF_CHECK(add_energy(dynamics, work.q, FIELD_ENERGY));
    SHEAF_CHECK(
        sheaf_lgcp_point_terms(device, &work, lgcp_over_cells(&work, work.fields), totals_at(dynamics, POINT_TERMS)));
    SHEAF_CHECK(sheaf_lgcp_add_studies(device, &work, (sheaf_extent){1, work.columns + 1, work.studies}));
    return sheaf_team_sum(dynamics->worker.team, dynamics->space.totals, SHEAF_FLOAT64, LGCP_TOTALS);
}

static double over_fields(const double *totals, int place)
{
    double sum = 0;
    for (int field = 0; field < SHEAF_MOST_FIELDS; field++)
        sum += totals[place + field];
    return sum;
}

static lgcp_level level_of(const lgcp_dynamics *dynamics, const double *position, const double *totals)
{
    const lgcp_model *model = dynamics->model;
    const sheaf_range sigmas = lgcp_parameters_of(model, LGCP_SIGMA);
    lgcp_level level = {-totals[STUDY_TERMS + model->design.columns], over_fields(totals, FIELD_ENERGY)};
    for (int index = 0; index < model->parameter_count; index++) {
        const lgcp_parameter *parameter = model->parameters + index;
        level.log_posterior +=
            position[index] * (sheaf_range_has(sigmas, index) ? totals[POINT_TERMS + index - sigmas.first]
                                                              : dynamics->point_slopes[index]);
        if (!parameter->fixed)
            level.log_posterior +=
                position[index] * (parameter->scalar.slope - parameter->scalar.precision * position[index] / 2);
    }
    level.log_posterior -= level.field_energy;
    memcpy(level.expected, totals + STUDY_TERMS, (size_t)model->design.columns * sizeof(double));
    return level;
}

static sheaf_status go_back(const lgcp_dynamics *dynamics, const double *position)
{
    sheaf_device *device = dynamics->worker.device;
    const sheaf_lgcp *work = &dynamics->space.work;
    SHEAF_CHECK(device->ops->copy(device, work->q, dynamics->space.resting, spectrum_bytes(dynamics)));
    SHEAF_CHECK(set_scalars(dynamics, NULL, position));
    SHEAF_CHECK(sheaf_lgcp_publish(device, work, in_a_line(dynamics->model->parameter_count)));
    return find_gradient(dynamics);
}

sheaf_status lgcp_dynamics_place(lgcp_dynamics *dynamics, const double *position)
{
    double totals[LGCP_TOTALS];
    SHEAF_CHECK(go_back(dynamics, position));
    SHEAF_CHECK(clear_totals(dynamics));
    SHEAF_CHECK(add_potential(dynamics));
    SHEAF_CHECK(sheaf_device_copy_now(dynamics->worker.device, totals, dynamics->space.totals, sizeof totals));
    dynamics->level = level_of(dynamics, position, totals);
    return SHEAF_OK;
}

/* The half kicks between steps are taken together. A team's step holds an all-reduce, and is not recorded. */
static sheaf_status queue_path(lgcp_dynamics *dynamics, const hmc_path *path)
{
    sheaf_device *device = dynamics->worker.device;
    SHEAF_CHECK(set_scalars(dynamics, path, path->position));
    SHEAF_CHECK(clear_totals(dynamics));
    SHEAF_CHECK(add_energy(dynamics, dynamics->space.work.p, FIRST_KINETIC));
    for (int step = 0; step < path->steps; step++) {
        if (step < 2)
            SHEAF_CHECK(set_motion(dynamics, step ? path->step : path->step / 2, path->step));
        SHEAF_CHECK(dynamics->worker.size > 1 ? take_step(dynamics) : device->ops->repeat(device, &dynamics->step));
    }
    SHEAF_CHECK(set_motion(dynamics, path->step / 2, 0));
    SHEAF_CHECK(move(dynamics));
    SHEAF_CHECK(add_energy(dynamics, dynamics->space.work.p, LAST_KINETIC));
    return add_potential(dynamics);
}

static double kinetic_energy(const hmc_path *path, int scalars)
{
    double energy = 0;
    for (int index = 0; index < scalars; index++)
        energy += path->variances[index] * path->momentum[index] * path->momentum[index] / 2;
    return energy;
}

sheaf_status lgcp_dynamics_move(lgcp_dynamics *dynamics, const hmc_path *path, double energies[2])
{
    sheaf_device *device = dynamics->worker.device;
    const int count = dynamics->model->parameter_count;
    sheaf_scalar scalars[HMC_MOST_SCALARS];
    double totals[LGCP_TOTALS];
    SHEAF_CHECK(sheaf_team_begin_queue(dynamics->worker.team));
    SHEAF_CHECK(sheaf_team_end_queue(dynamics->worker.team, queue_path(dynamics, path)));
    SHEAF_CHECK(device->ops->copy(device, scalars, dynamics->space.work.scalars, count * (int64_t)sizeof *scalars));
    SHEAF_CHECK(sheaf_device_copy_now(device, totals, dynamics->space.totals, sizeof totals));
    SHEAF_CHECK(sheaf_team_meet(dynamics->worker.team, SHEAF_OK));
    SHEAF_CHECK(sheaf_team_tell(dynamics->worker.team, scalars, count * (int)sizeof *scalars));
    energies[0] = kinetic_energy(path, count) + over_fields(totals, FIRST_KINETIC) - dynamics->level.log_posterior;
    for (int index = 0; index < count; index++)
        path->position[index] = scalars[index].position, path->momentum[index] = scalars[index].momentum;
    dynamics->proposed = level_of(dynamics, path->position, totals);
    energies[1] = kinetic_energy(path, count) + over_fields(totals, LAST_KINETIC) - dynamics->proposed.log_posterior;
    return SHEAF_OK;
}

static sheaf_status draw_noise(const lgcp_dynamics *dynamics, sheaf_pair *values, int use, uint32_t iteration)
{
    const sheaf_lgcp_noise noise = {
        dynamics->space.work, values, {dynamics->seed, sheaf_lgcp_element(use, dynamics->chain, 0), 0, iteration}};
    return sheaf_lgcp_draw_noise(dynamics->worker.device, &noise, lgcp_over_modes(&noise.lgcp));
}

sheaf_status lgcp_dynamics_draw_start(lgcp_dynamics *dynamics)
{
    return draw_noise(dynamics, dynamics->space.resting, SHEAF_FIELD_START, 0);
}

static sheaf_status follow(void *self, const hmc_path *path, double energies[2])
{
    lgcp_dynamics *dynamics = self;
    SHEAF_CHECK(draw_noise(dynamics, dynamics->space.work.p, SHEAF_FIELD_MOMENTA, path->iteration));
    return lgcp_dynamics_move(dynamics, path, energies);
}

static sheaf_status settle(void *self, bool accepted, const double *position)
{
    lgcp_dynamics *dynamics = self;
    if (!accepted)
        return go_back(dynamics, position);
    dynamics->level = dynamics->proposed;
    return dynamics->worker.device->ops->copy(dynamics->worker.device, dynamics->space.resting, dynamics->space.work.q,
                                              spectrum_bytes(dynamics));
}

hmc_target lgcp_dynamics_target(lgcp_dynamics *dynamics)
{
    return (hmc_target){dynamics, dynamics->model->parameter_count, dynamics->symmetric, follow, settle};
}

static void sum_points(const lgcp_model *model, double *slopes)
{
    const lgcp_design *design = &model->design;
    for (int64_t study = 0; study < model->corpus.count; study++)
        for (int column = 0; column < design->columns; column++)
            slopes[column] += design->points[study] * design->values[study * design->columns + column];
    for (const lgcp_point *point = model->corpus.points; point < model->corpus.points + model->corpus.point_count;
         point++)
        for (int64_t raster = 0; raster < model->domain.raster_names.count && point->cell >= 0; raster++)
            slopes[design->columns + raster] += model->domain.rasters[raster * model->domain.cells + point->cell];
}

sheaf_status lgcp_dynamics_begin(lgcp_dynamics *dynamics, const lgcp_model *model, const sheaf_worker *worker,
                                 uint64_t seed)
{
    *dynamics = (lgcp_dynamics){model, *worker, .step = {take_step, dynamics}, seed};
    if (!model->prior_only)
        sum_points(model, dynamics->point_slopes);
    for (int index = 0; index < model->parameter_count; index++)
        dynamics->symmetric[index] = sheaf_range_has(lgcp_parameters_of(model, LGCP_SIGMA), index);
    return lgcp_workspace_begin(model, worker, &dynamics->space);
}

void lgcp_dynamics_end(lgcp_dynamics *dynamics)
{
    if (dynamics->worker.device)
        dynamics->worker.device->ops->forget(&dynamics->step);
    lgcp_workspace_end(&dynamics->space);
    *dynamics = (lgcp_dynamics){0};
}
