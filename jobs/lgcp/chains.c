/* The main phase: each unit is a chain. */
#include "jobs/lgcp/fit.h"
#include "jobs/lgcp/output.h"
#include "mpi/checkpoint.h"

#include <stdlib.h>

enum { ITERATIONS_PER_OFFER = 5 };

static int64_t chain_bytes(const lgcp_fit *fit, int index)
{
    return fit->chain_arrays[index] ? sheaf_array_bytes(fit->chain_arrays[index]) / fit->options.chains : 0;
}

static int64_t inherited_bytes(const lgcp_fit *fit, int index)
{
    const sheaf_dataset *old = fit->inherited[index];
    return old ? sheaf_shape_elements(old->shape) / fit->options.chains * sheaf_type_size(old->type) : 0;
}

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const lgcp_fit *fit = state;
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        needs->input_bytes += inherited_bytes(fit, index);
    needs->load_bytes = chain_bytes(fit, LGCP_HISTORY);
    needs->work_bytes = fit->options.regions ? (fit->model.domain.cells + LGCP_MOST_REGIONS) * (int64_t)sizeof(int) : 0;
    needs->work_bytes += sizeof fit->model.design.profiles;
    return lgcp_workspace_measure(&fit->model, worker, needs);
}

static sheaf_status begin(void *state, const sheaf_worker *worker)
{
    lgcp_fit *fit = state;
    const lgcp_domain *domain = &fit->model.domain;
    const int regions = domain->region_names.count;
    fit->history = sheaf_zeroed((size_t)chain_bytes(fit, LGCP_HISTORY), 1);
    fit->chain = sheaf_zeroed((size_t)chain_bytes(fit, LGCP_SAMPLER), 1);
    if (!fit->history || !fit->chain)
        return SHEAF_FAILED;
    SHEAF_CHECK(lgcp_dynamics_begin(&fit->dynamics, &fit->model, worker, fit->seed));
    fit->pool = (sheaf_pool){worker->device};
    fit->draw = (sheaf_lgcp_draw){fit->dynamics.space.work, .regions = regions};
    SHEAF_POOL_COPY(&fit->pool, &fit->draw.profiles, fit->model.design.profiles,
                    SHEAF_COUNT(fit->model.design.profiles));
    if (regions > 0) {
        SHEAF_POOL_COPY(&fit->pool, &fit->draw.region_starts, domain->region_starts, regions + 1);
        SHEAF_POOL_COPY(&fit->pool, &fit->draw.region_cells, domain->region_cells, domain->region_starts[regions]);
    }
    return fit->pool.status;
}

static void end(void *state, const sheaf_worker *worker)
{
    (void)worker;
    lgcp_fit *fit = state;
    lgcp_dynamics_end(&fit->dynamics);
    sheaf_pool_release(&fit->pool);
    free(fit->history);
    free(fit->chain);
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    const lgcp_fit *fit = state;
    *bytes = 0;
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; *bytes += inherited_bytes(fit, index++))
        if (fit->inherited[index])
            SHEAF_CHECK(sheaf_dataset_read(
                fit->inherited[index], sheaf_box_narrow(sheaf_box_whole(fit->inherited[index]->shape), 0, part->items),
                (char *)input + *bytes, worker->device->threads));
    return SHEAF_OK;
}

/* Where an array is while its chain runs. */
static void *home_of(const lgcp_fit *fit, int index, void *const *results)
{
    return index == LGCP_HISTORY   ? fit->history
           : index == LGCP_SAMPLER ? (void *)fit->chain
           : index == LGCP_SPECTRA ? fit->dynamics.space.resting
                                   : results[index];
}

static sheaf_status start_afresh(lgcp_fit *fit, sheaf_device *device, void *const *results)
{
    const lgcp_model *model = &fit->model;
    memset(fit->chain, 0, (size_t)chain_bytes(fit, LGCP_SAMPLER));
    lgcp_start_position(model, fit->seed, fit->dynamics.chain, fit->chain->arrays);
    for (int index = 0; index < model->parameter_count; index++) {
        const lgcp_parameter *parameter = model->parameters + index;
        const double of_bounds = 12 / pow(parameter->scalar.upper - parameter->scalar.lower, 2);
        fit->chain->arrays[model->parameter_count + index] =
            parameter->fixed ? 0 : 1 / (parameter->information + parameter->scalar.precision + of_bounds);
    }
    hmc_begin(fit->chain);
    SHEAF_CHECK(results[LGCP_SUMS] ? device->ops->clear(device, results[LGCP_SUMS], chain_bytes(fit, LGCP_SUMS))
                                   : SHEAF_OK);
    return lgcp_dynamics_draw_start(&fit->dynamics);
}

/* Every array of the shorter run is the start of this one's. */
static sheaf_status inherit(const lgcp_fit *fit, sheaf_device *device, const char *input, void *const *results)
{
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; input += inherited_bytes(fit, index++))
        if (fit->inherited[index])
            SHEAF_CHECK(
                sheaf_device_copy_now(device, home_of(fit, index, results), input, inherited_bytes(fit, index)));
    return SHEAF_OK;
}

static void note_iteration(const lgcp_fit *fit, int64_t iteration, const hmc_outcome *outcome)
{
    const lgcp_model *model = &fit->model;
    const lgcp_level *level = &fit->dynamics.level;
    const double stats[LGCP_STATS] = {level->log_posterior, outcome->energy, outcome->diverging,
                                      outcome->acceptance,  outcome->step,   outcome->steps};
    double *row = fit->history + iteration * lgcp_history_width(model);
    memcpy(row, stats, sizeof stats);
    memcpy(row + LGCP_STATS, fit->chain->arrays, (size_t)model->parameter_count * sizeof *row);
    for (int type = 0; type < model->design.type_count; type++)
        row[LGCP_STATS + model->parameter_count + type] =
            model->prior_only ? NAN : level->expected[model->design.types[type]] / model->design.type_sizes[type];
}

static sheaf_status draw_effects(const lgcp_fit *fit, const sheaf_worker *worker, int64_t iteration, float *alphas)
{
    const sheaf_range own = fit->dynamics.space.publications;
    sheaf_lgcp_draw work = fit->draw;
    work.alphas = alphas + own.first;
    work.first = (sheaf_random){fit->seed, sheaf_lgcp_element(SHEAF_EFFECT_DRAWS, fit->dynamics.chain, own.first), 0,
                                (uint32_t)iteration};
    SHEAF_CHECK(sheaf_lgcp_draw_effects(worker->device, &work, (sheaf_extent){1, 1, (int)own.count}));
    return sheaf_team_gather(worker->team, alphas, sizeof *alphas, fit->model.corpus.publications.count, 1);
}

static sheaf_status keep_draw(const lgcp_fit *fit, const sheaf_worker *worker, int64_t iteration, void *const *results)
{
    const int64_t draw = iteration - fit->options.warmup, thinning = fit->options.field_draws,
                  fields = fit->model.design.fields;
    sheaf_lgcp_draw work = fit->draw;
    work.sums = results[LGCP_SUMS];
    if (results[LGCP_FIELD_DRAWS] && (draw + 1) % thinning == 0)
        work.field_draws = (float *)results[LGCP_FIELD_DRAWS] + draw / thinning * fields * work.lgcp.cells;
    SHEAF_CHECK(sheaf_lgcp_add_draw(worker->device, &work, lgcp_over_cells(&work.lgcp, work.lgcp.fields)));
    if (results[LGCP_REGION_DRAWS]) {
        work.region_counts = (double *)results[LGCP_REGION_DRAWS] + draw * fields * work.regions;
        SHEAF_CHECK(sheaf_lgcp_count_regions(
            worker->device, &work, (sheaf_extent){work.lgcp.fields, work.regions, fit->model.domain.largest_region}));
    }
    return results[LGCP_ALPHAS]
               ? draw_effects(fit, worker, iteration,
                              (float *)results[LGCP_ALPHAS] + draw * fit->model.corpus.publications.count)
               : SHEAF_OK;
}

static sheaf_status sample(lgcp_fit *fit, const sheaf_worker *worker, const sheaf_snapshot *snapshot,
                           void *const *results)
{
    const lgcp_options *options = &fit->options;
    const hmc_settings settings = {options->warmup, options->trajectory, options->acceptance};
    const hmc_target target = lgcp_dynamics_target(&fit->dynamics);
    const sheaf_random stream = {fit->seed, sheaf_lgcp_element(SHEAF_SCALAR_DRAWS, fit->dynamics.chain, 0)};
    SHEAF_CHECK(lgcp_dynamics_place(&fit->dynamics, fit->chain->arrays));
    if (!isfinite(fit->dynamics.level.log_posterior))
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "chain %lld starts at an intensity too large to compute; check --start and --fix",
                          (long long)fit->dynamics.chain);
    for (int64_t iteration = (int64_t)fit->chain->iteration; iteration < options->warmup + options->draws;
         iteration++) {
        hmc_outcome outcome;
        SHEAF_CHECK(hmc_iterate(&settings, &target, stream, fit->chain, &outcome));
        note_iteration(fit, iteration, &outcome);
        if (iteration >= options->warmup)
            SHEAF_CHECK(keep_draw(fit, worker, iteration, results));
        if ((iteration + 1) % ITERATIONS_PER_OFFER == 0)
            SHEAF_CHECK(
                sheaf_checkpoint_offer(worker, snapshot, sheaf_max(iteration + 1 - fit->inherited_iterations, 0)));
    }
    return SHEAF_OK;
}

static sheaf_status compute(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    lgcp_fit *fit = state;
    sheaf_snapshot snapshot = {.shared = true};
    fit->dynamics.chain = part->items.first;
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        sheaf_snapshot_add(&snapshot, home_of(fit, index, results), chain_bytes(fit, index));
    SHEAF_CHECK(fit->old ? inherit(fit, worker->device, input, results) : start_afresh(fit, worker->device, results));
    SHEAF_CHECK(sheaf_checkpoint_restore(worker, &snapshot, &(int64_t){0}));
    SHEAF_CHECK(sample(fit, worker, &snapshot, results));
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        if (home_of(fit, index, results) != results[index])
            SHEAF_CHECK(sheaf_device_copy_now(worker->device, results[index], home_of(fit, index, results),
                                              chain_bytes(fit, index)));
    return SHEAF_OK;
}

/* These lie a group deeper, where ArviZ does not look for labelled axes. */
static void declare_state(lgcp_fit *fit, sheaf_layout *layout)
{
    const lgcp_model *model = &fit->model;
    const int64_t chains = fit->options.chains, iterations = fit->options.warmup + fit->options.draws;
    const sheaf_array arrays[] = {
        [LGCP_HISTORY] = {"/state/chains/history", SHEAF_FLOAT64, {3, {chains, iterations, lgcp_history_width(model)}}},
        [LGCP_SAMPLER] = {"/state/chains/sampler",
                          SHEAF_FLOAT64,
                          {2, {chains, hmc_chain_doubles(model->parameter_count)}}},
        [LGCP_SPECTRA] = {"/state/chains/spectra", SHEAF_FLOAT32, {2, {chains, lgcp_spectrum_floats(model)}}},
        [LGCP_SUMS] = {"/state/chains/sums",
                       SHEAF_FLOAT64,
                       {3, {chains, sheaf_map_first_row(SHEAF_MAP_KINDS, model->design.fields), model->domain.cells}}},
    };
    for (int index = 0; index < SHEAF_COUNT(arrays); index++)
        if (sheaf_shape_elements(arrays[index].shape) > 0)
            fit->chain_arrays[index] = sheaf_layout_array(layout, arrays[index]);
}

static void declare_draws(lgcp_fit *fit, sheaf_layout *layout)
{
    const lgcp_model *model = &fit->model;
    const sheaf_names *publications = &model->corpus.publications, *regions = &model->domain.region_names;
    const sheaf_dimension chain = {"chain", fit->options.chains}, draw = {"draw", fit->options.draws},
                          cell = {"cell", model->domain.cells};
    const sheaf_dimension field = {"field", model->design.fields, model->design.names.items};
    sheaf_array **arrays = fit->chain_arrays;
    if (model->kappa > 0)
        arrays[LGCP_ALPHAS] =
            sheaf_layout_labelled(layout, "/posterior", "alpha", SHEAF_FLOAT32,
                                  LGCP_AXES(chain, draw, {"publication", publications->count, publications->items}));
    if (regions->count > 0)
        arrays[LGCP_REGION_DRAWS] =
            sheaf_layout_labelled(layout, "/regions", "points", SHEAF_FLOAT64,
                                  LGCP_AXES(chain, draw, field, {"region", regions->count, regions->items}));
    if (!fit->options.field_draws)
        return;
    arrays[LGCP_FIELD_DRAWS] =
        sheaf_layout_labelled(layout, "/fields", "coefficient", SHEAF_FLOAT32,
                              LGCP_AXES(chain, {"draw", draw.size / fit->options.field_draws}, field, cell));
    sheaf_layout_labelled(layout, "/fields", "voxel", SHEAF_INT32, LGCP_AXES(cell))->values = model->domain.voxels;
}

sheaf_status lgcp_add_chains(lgcp_fit *fit, sheaf_job *job)
{
    declare_state(fit, sheaf_job_layout(job));
    declare_draws(fit, sheaf_job_layout(job));
    SHEAF_CHECK(lgcp_take_up_chains(fit, job));
    sheaf_phase phase = {
        .name = "chains",
        .items_name = "chains",
        .items = fit->options.chains,
        .grain = 1,
        .rounds = fit->options.warmup + fit->options.draws - fit->inherited_iterations,
        .essential = true,
        .splits = {[SHEAF_SPLIT_WORK] = "studies"},
        .split_asked = (sheaf_split)fit->options.split,
        .measure = measure,
        .begin = begin,
        .load = load,
        .compute = compute,
        .end = end,
    };
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        phase.results[index].array = fit->chain_arrays[index];
    return sheaf_job_add_phase(job, &phase);
}
