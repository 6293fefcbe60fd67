/* sheaf simulate-points. One phase draws the fields, and the next the studies' points from what it stored. Both are on
 * the CPU, so that a seed gives the same data on any device. */
#include "jobs/lgcp/dynamics.h"
#include "jobs/lgcp/methods.h"
#include "jobs/lgcp/output.h"
#include "kernels/lgcp/draw_steps.h"
#include "src/csv_writer.h"

#include <stdlib.h>

enum { UNIT_STUDIES = 256, TRUTH_CHAIN = 1 << 19 /* none of a fit's, so that no chain starts at the truth */ };

typedef struct {
    lgcp_options options; /* first, since the option tables count from the start of the state */
    lgcp_model model;
    lgcp_record *record;
    uint64_t seed;
    double truth[HMC_MOST_SCALARS];
    sheaf_array *maps, *positions, *counts;
} simulation;

static sheaf_status measure_fields(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    return lgcp_workspace_measure(&((const simulation *)state)->model, worker, needs);
}

static sheaf_status draw_fields(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                                void *const *results)
{
    (void)part, (void)input;
    sheaf_status status = SHEAF_OK;
    const simulation *given = state;
    const int64_t voxels = sheaf_lattice_voxels(&given->model.domain.lattice);
    float *maps = results[0];
    lgcp_dynamics dynamics = {0};
    SHEAF_TRY(lgcp_dynamics_begin(&dynamics, &given->model, worker, given->seed));
    dynamics.chain = TRUTH_CHAIN;
    SHEAF_TRY(lgcp_dynamics_draw_start(&dynamics));
    SHEAF_TRY(lgcp_dynamics_place(&dynamics, given->truth));
    for (int64_t index = 0; index < given->model.design.fields * voxels; index++) {
        const int cell = given->model.domain.cell_at[index % voxels];
        maps[index] = cell < 0 ? NAN : (float)sheaf_coefficient_at(&dynamics.space.work, (int)(index / voxels), cell);
    }
done:
    lgcp_dynamics_end(&dynamics);
    return status;
}

static sheaf_status measure_studies(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const simulation *given = state;
    needs->input_bytes = given->maps ? sheaf_array_bytes(given->maps) : 0;
    needs->work_bytes = (int64_t)worker->device->threads * given->model.domain.cells * (int64_t)sizeof(double);
    return SHEAF_OK;
}

static sheaf_status load_maps(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                              int64_t *bytes)
{
    (void)worker, (void)part, (void)bytes;
    const sheaf_array *maps = ((const simulation *)state)->maps;
    return maps ? sheaf_array_read(maps, sheaf_box_whole(maps->shape), input, 1) : SHEAF_OK;
}

/* A study's expected points in the cells up to each. */
static void accumulate(const simulation *given, const float *maps, int64_t study, double *sums)
{
    const lgcp_domain *domain = &given->model.domain;
    const lgcp_design *design = &given->model.design;
    const double *row = design->values + study * design->columns;
    const int64_t voxels = sheaf_lattice_voxels(&domain->lattice);
    sheaf_random stream = {given->seed, sheaf_lgcp_element(SHEAF_EFFECT_DRAWS, TRUTH_CHAIN,
                                                           given->model.corpus.studies[study].publication)};
    const double effect =
        given->model.kappa > 0 ? sheaf_random_gamma(&stream, given->model.kappa) / given->model.kappa : 1;
    double sum = 0;
    for (int64_t cell = 0; cell < domain->cells; cell++) {
        double level = 0;
        for (int column = 0; column < design->columns; column++)
            level += row[column] *
                     (column < design->fields ? maps[column * voxels + domain->voxels[cell]] : given->truth[column]);
        for (int64_t raster = 0; raster < domain->raster_names.count; raster++)
            level += given->truth[design->columns + raster] * domain->rasters[raster * domain->cells + cell];
        sums[cell] = sum += effect * domain->volumes[cell] * exp(level);
    }
}

static void place_point(const lgcp_domain *domain, const double *sums, sheaf_random *stream, double *position)
{
    const double share = sheaf_random_uniform(stream).first * sums[domain->cells - 1];
    double at[3];
    int cell = 0;
    for (int last = domain->cells - 1; cell < last;) {
        const int middle = (cell + last) / 2;
        if (sums[middle] < share)
            cell = middle + 1;
        else
            last = middle;
    }
    do { /* a window can cut a cell */
        lgcp_voxel_indices(&domain->lattice, domain->voxels[cell], at);
        for (int axis = 0; axis < domain->dimensions; axis++)
            at[axis] += sheaf_random_uniform(stream).first - 0.5;
        sheaf_affine_apply(&domain->lattice.affine, at, at);
    } while (lgcp_cell_of(domain, at) != cell);
    memcpy(position, at, (size_t)domain->dimensions * sizeof *at);
}

static sheaf_status draw_study(const simulation *given, const float *maps, int64_t study, double *positions,
                               int64_t *count)
{
    const lgcp_domain *domain = &given->model.domain;
    const int64_t most = given->options.most_points;
    sheaf_random stream = {given->seed, sheaf_lgcp_element(SHEAF_SIMULATED_POINTS, TRUTH_CHAIN, study)};
    double *sums = NULL;
    SHEAF_CHECK(SHEAF_NEW(&sums, domain->cells));
    accumulate(given, maps, study, sums);
    const double expected = sums[domain->cells - 1];
    *count = (int64_t)sheaf_random_poisson(&stream, fmin(expected, 1e12));
    sheaf_fill_missing(positions, SHEAF_FLOAT64, most * domain->dimensions);
    for (int64_t point = 0; point < *count && *count <= most; point++)
        place_point(domain, sums, &stream, positions + point * domain->dimensions);
    free(sums);
    if (*count > most)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "study \"%s\" expects %.3g points, and there is room for %lld; lower beta, the log of the "
                          "points per unit of volume, or raise --most-points",
                          given->model.corpus.studies[study].name, expected, (long long)most);
    return SHEAF_OK;
}

static sheaf_status draw_studies(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                                 void *const *results)
{
    const simulation *given = state;
    const int64_t room = given->options.most_points * given->model.domain.dimensions;
    sheaf_outcome outcome = {SHEAF_OK};
#pragma omp parallel for num_threads(worker->device->threads)
    for (int64_t index = 0; index < part->items.count; index++) {
        const sheaf_status status = draw_study(given, input, part->items.first + index,
                                               (double *)results[0] + index * room, (int64_t *)results[1] + index);
#pragma omp critical
        sheaf_outcome_keep(&outcome, status);
    }
    return sheaf_outcome_raise(&outcome);
}

static sheaf_status take_truth(simulation *given)
{
    static const char *const kinds[] = {"beta", "raster", "sigma", "phi"};
    for (int kind = 0; kind < LGCP_PARAMETER_KINDS; kind++) {
        const sheaf_range range = lgcp_parameters_of(&given->model, kind);
        for (int64_t index = 0; index < range.count; index++) {
            if (!given->model.parameters[range.first + index].fixed)
                return sheaf_fail(SHEAF_BAD_INPUT, "every parameter needs its value: add %s.%s=VALUE to --fix",
                                  kinds[kind], lgcp_names_of(&given->model, kind)[index]);
            given->truth[range.first + index] = given->model.parameters[range.first + index].start;
        }
    }
    return SHEAF_OK;
}

static sheaf_status add_fields(simulation *given, sheaf_job *job)
{
    given->maps =
        lgcp_declare_maps(&given->model, job, "coefficient",
                          (sheaf_dimension){"field", given->model.design.fields, given->model.design.names.items});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "fields",
                                        .items_name = "draws",
                                        .items = 1,
                                        .grain = 1,
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{given->maps, SHEAF_NO_AXIS}},
                                        .measure = measure_fields,
                                        .compute = draw_fields,
                                    });
}

static sheaf_status plan(void *state, sheaf_job *job)
{
    simulation *given = state;
    lgcp_options *options = &given->options;
    given->seed = (uint64_t)sheaf_job_request(job)->controls.seed;
    SHEAF_CHECK(lgcp_model_read(options, NULL, 0, sheaf_job_log(job), &given->model));
    SHEAF_CHECK(take_truth(given));
    SHEAF_CHECK(lgcp_record_model(options, &given->model, job, &given->record));
    SHEAF_CHECK(given->model.design.fields ? add_fields(given, job) : SHEAF_OK);
    const sheaf_dimension study = {"study", given->model.corpus.count};
    options->most_points = options->most_points ? options->most_points : sheaf_max(1000000 / study.size, 200);
    given->positions = sheaf_layout_labelled(
        sheaf_job_layout(job), "/points", "position", SHEAF_FLOAT64,
        LGCP_AXES(study, {"point", options->most_points}, {"axis", given->model.domain.dimensions}));
    given->counts = sheaf_layout_labelled(sheaf_job_layout(job), "/points", "count", SHEAF_INT64, LGCP_AXES(study));
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "studies",
                                        .items_name = "patterns",
                                        .items = study.size,
                                        .grain = UNIT_STUDIES,
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{given->positions, 0}, {given->counts, 0}},
                                        .measure = measure_studies,
                                        .load = load_maps,
                                        .compute = draw_studies,
                                    });
}

/* As lgcp reads them with the same mask, so in cells if that is a bare list. */
static sheaf_status write_points(const void *source, sheaf_csv *csv)
{
    const simulation *given = source;
    const lgcp_corpus *corpus = &given->model.corpus;
    const int dimensions = given->model.domain.dimensions;
    double *positions = NULL;
    int64_t *counts = NULL;
    sheaf_status status = SHEAF_NEW(&positions, given->options.most_points * dimensions);
    status = status == SHEAF_OK ? sheaf_array_read_whole(given->counts, (void **)&counts) : status;
    sheaf_csv_texts(csv, (const char *[]){"study", "publication", "x", "y", "z"}, 2 + dimensions);
    sheaf_csv_end_row(csv);
    for (int study = 0; study < corpus->count && status == SHEAF_OK; study++) {
        const int64_t rows = sheaf_max(counts[study], 1);
        status = sheaf_array_read(given->positions, (sheaf_box){3, {study}, {1, rows, dimensions}}, positions, 1);
        for (int64_t index = 0; index < rows * dimensions && given->options.grid.count; index++)
            positions[index] /= given->model.domain.spacing[index % dimensions];
        for (int64_t row = 0; row < rows; row++) {
            sheaf_csv_texts(csv,
                            (const char *[]){corpus->studies[study].name,
                                             corpus->publications.items[corpus->studies[study].publication]},
                            2);
            sheaf_csv_numbers(csv, positions + row * dimensions, dimensions);
            sheaf_csv_end_row(csv);
        }
    }
    free(positions);
    free(counts);
    return status;
}

static sheaf_status export(const simulation *given, sheaf_job *job)
{
    sheaf_path name;
    SHEAF_CHECK(given->maps ? lgcp_export_maps(&given->model, given->maps, job) : SHEAF_OK);
    SHEAF_CHECK(sheaf_job_export_name(job, "_points.csv", &name));
    SHEAF_CHECK(sheaf_csv_write(name.text, write_points, given));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "lgcp can read %s", name.text);
    return SHEAF_OK;
}

static sheaf_status finish(void *state, sheaf_job *job)
{
    sheaf_status status = SHEAF_OK;
    const simulation *given = state;
    const bool exports = sheaf_job_request(job)->controls.export;
    int64_t *counts = NULL;
    long long total = 0;
    SHEAF_TRY(sheaf_array_read_whole(given->counts, (void **)&counts));
    for (int study = 0; study < given->model.corpus.count; study++)
        total += counts[study];
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "drew %lld point%s%s", total, sheaf_plural(total),
              exports ? "" : "; --export writes them as a table for lgcp");
    status = exports ? export(given, job) : SHEAF_OK;
done:
    free(counts);
    return status;
}

static void release(void *state)
{
    simulation *given = state;
    lgcp_record_release(given->record);
    lgcp_model_release(&given->model);
}

const sheaf_method sheaf_simulate_points_method = {
    .name = "simulate-points",
    .state_size = sizeof(simulation),
    .tables = {lgcp_simulation_options, lgcp_model_options},
    .plan = plan,
    .finish = finish,
    .release = release,
};
