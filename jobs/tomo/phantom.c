/* sheaf phantom */
#include "kernels/tomo/phantom.h"
#include "jobs/tomo/methods.h"
#include "jobs/tomo/tomo.h"

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    (void)state, (void)worker, (void)needs;
    return SHEAF_OK;
}

static sheaf_status draw(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                         void *const *results)
{
    (void)input;
    sheaf_phantom_draw(((const tomo *)state)->result->shape, part->items, results[0], worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status project(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    (void)input;
    const tomo *state = job_state;
    memset(results[1], 0, (size_t)part->items.count * SHEAF_TALLIES * sizeof(int64_t));
    sheaf_phantom_project(&state->scan, tomo_is_cone(state), part->items, results[0], worker->device->threads);
    return tomo_add_noise(state, worker->device, 0, tomo_output_box(state, part->items), results[0],
                          sheaf_tallies_in(results[1], SHEAF_TALLIES));
}

static sheaf_status plan_volume(tomo *state, sheaf_job *job)
{
    const sheaf_option_group groups[] = {{tomo_scan_options, state}, {tomo_geometry_options, state}, {0}};
    const double *shape = state->options.shape.values;
    char words[256];
    SHEAF_EACH_OPTION (group, option, groups)
        if (sheaf_option_print(option, group->values, words, sizeof words))
            return sheaf_fail(SHEAF_BAD_INPUT, "--%s describes a scan, and so goes with --views or --angles",
                              option->key);
    state->division.items = state->scan.heights.slices = (int)shape[0];
    state->scan.flat.geometry = (sheaf_geometry){.rows = (int)shape[1], .columns = (int)shape[2]};
    tomo_declare_result(state, job, "1/pixel", state->division.items);
    return SHEAF_OK;
}

static sheaf_status plan_scan(tomo *state, sheaf_job *job)
{
    state->source.cleaning = (sheaf_cleaning){.bin = {1, 1}};
    SHEAF_CHECK(tomo_plan_scan(state, job));
    state->division.items = state->scan.flat.geometry.views;
    tomo_declare_result(state, job, "1", state->division.items);
    state->arrays[TOMO_REPAIRS] = tomo_declare_tallies(state, job, "/repairs", state->division.items);
    tomo_record_geometry(state, job);
    return SHEAF_OK;
}

static sheaf_status plan(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    sheaf_numbers *shape = &state->options.shape;
    const bool scans = state->options.views || state->options.angles;
    if (shape->count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "phantom needs --shape Z,Y,X");
    if (shape->count == 2)
        *shape = (sheaf_numbers){3, {1, shape->values[0], shape->values[1]}};
    SHEAF_CHECK(scans ? plan_scan(state, job) : plan_volume(state, job));
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "slabs",
                                        .items_name = scans ? "views" : "slices",
                                        .items = state->division.items,
                                        .grain = TOMO_SLAB_SLICES,
                                        .cpu_piece = 8,
                                        .on_host = true,
                                        .results = {{state->result, 0}, {state->arrays[TOMO_REPAIRS], 0}},
                                        .measure = measure,
                                        .compute = scans ? project : draw,
                                    });
}

const sheaf_method sheaf_phantom_method = {
    .name = "phantom",
    .state_size = sizeof(tomo),
    .tables = {tomo_phantom_options, tomo_scan_options, tomo_geometry_options},
    .plan = plan,
    .finish = tomo_finish,
    .release = tomo_release,
};
