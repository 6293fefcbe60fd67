#include "jobs/lgcp/model.h"

#include "src/words.h"

#include <stdlib.h>
#include <xxhash.h>

sheaf_range lgcp_parameters_of(const lgcp_model *model, int kind)
{
    const int counts[] = {model->design.columns, model->domain.raster_names.count, model->design.fields,
                          model->design.fields};
    sheaf_range range = {0, counts[kind]};
    while (kind-- > 0)
        range.first += counts[kind];
    return range;
}

const char *const *lgcp_names_of(const lgcp_model *model, int kind)
{
    return kind == LGCP_RASTER ? model->domain.raster_names.items : model->design.names.items;
}

static void describe(const lgcp_model *model, const sheaf_log *log)
{
    const lgcp_design *design = &model->design;
    const int studies = model->corpus.count, publications = model->corpus.publications.count;
    sheaf_set_message("%d stud%s", studies, studies == 1 ? "y" : "ies");
    if (model->kappa > 0)
        sheaf_set_message("%s of %d publication%s with random effects", sheaf_message(), publications,
                          sheaf_plural(publications));
    for (int column = 0; column < design->columns; column++)
        sheaf_set_message("%s%s%s", sheaf_message(),
                          column == design->fields ? "; global: "
                          : column == 0            ? "; spatial: "
                                                   : ", ",
                          design->names.items[column]);
    sheaf_say(log, SHEAF_NOTE, "%s", sheaf_message());
}

sheaf_status lgcp_model_read(lgcp_options *options, const char *const *files, int file_count, const sheaf_log *log,
                             lgcp_model *model)
{
    sheaf_status status = SHEAF_OK;
    lgcp_covariates covariates = {0};
    *model = (lgcp_model){.corpus = {files, file_count},
                          .prior_only = options->prior_only || file_count == 0,
                          .torus.exponent = options->exponent};
    SHEAF_TRY(lgcp_domain_read(options, log, &model->domain));
    SHEAF_TRY(lgcp_corpus_read(options, &model->domain, log, &model->corpus));
    SHEAF_TRY(lgcp_covariates_read(options, log, &model->corpus, &covariates));
    SHEAF_TRY(lgcp_design_make(options, &model->corpus, &covariates, log, &model->design));
    if (options->effects == LGCP_YES || (options->effects == LGCP_AUTO && model->corpus.publications.count > 1))
        model->kappa = options->kappa;
    describe(model, log);
    SHEAF_TRY(lgcp_set_parameters(options, model));
    status = lgcp_fit_torus(options, log, model);
done:
    lgcp_covariates_release(&covariates);
    return status;
}

void lgcp_model_release(lgcp_model *model)
{
    lgcp_domain *domain = &model->domain;
    void *const arrays[] = {domain->voxels,       domain->cell_at,       domain->volumes,      domain->rasters,
                            domain->raster_means, domain->region_starts, domain->region_cells, model->corpus.studies,
                            model->corpus.points, model->design.values,  model->design.points, model->parameters};
    sheaf_names *const names[] = {&domain->raster_names, &domain->region_names, &model->corpus.texts,
                                  &model->corpus.publications, &model->design.names};
    for (int index = 0; index < SHEAF_COUNT(arrays); index++)
        free(arrays[index]);
    for (int index = 0; index < SHEAF_COUNT(names); index++)
        sheaf_names_release(names[index]);
}

static void mix(uint64_t *hash, const void *values, int64_t count, size_t size)
{
    *hash = XXH3_64bits_withSeed(values, values ? (size_t)count * size : 0, *hash);
}

uint64_t lgcp_model_hash(const lgcp_model *model)
{
    const lgcp_domain *domain = &model->domain;
    const lgcp_corpus *corpus = &model->corpus;
    const int regions = domain->region_names.count;
    uint64_t hash = 0;
    mix(&hash, domain->lattice.size, 3, sizeof(int));
    mix(&hash, &domain->lattice.affine, 1, sizeof(sheaf_affine));
    mix(&hash, domain->voxels, domain->cells, sizeof(int));
    mix(&hash, domain->volumes, domain->cells, sizeof(double));
    mix(&hash, domain->rasters, (int64_t)domain->raster_names.count * domain->cells, sizeof(float));
    mix(&hash, domain->region_starts, regions + 1, sizeof(int));
    mix(&hash, domain->region_cells, regions ? domain->region_starts[regions] : 0, sizeof(int));
    mix(&hash, model->design.values, (int64_t)corpus->count * model->design.columns, sizeof(double));
    for (int study = 0; study < corpus->count; study++)
        mix(&hash, &corpus->studies[study].publication, 1, sizeof(int));
    for (int64_t point = 0; point < corpus->point_count; point++)
        mix(&hash, (int[]){corpus->points[point].study, corpus->points[point].cell}, 2, sizeof(int));
    return hash;
}
