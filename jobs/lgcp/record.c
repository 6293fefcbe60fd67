/* The data as the model took them. */
#include "jobs/lgcp/output.h"

#include <stdlib.h>

struct lgcp_record {
    double *positions;
    int *studies, *voxels, *publications;
    uint8_t *changes;
    const char **study_names;
};

static void store(sheaf_job *job, const char *group, const char *name, sheaf_type type, const void *values,
                  const sheaf_dimension *axes)
{
    sheaf_layout_labelled(sheaf_job_layout(job), group, name, type, axes)->values = values;
}

static sheaf_status record_points(const lgcp_model *model, sheaf_job *job, lgcp_record *record)
{
    static const char *const names[] = {"x", "y", "z"};
    const int64_t count = model->corpus.point_count, dimensions = model->domain.dimensions;
    const sheaf_dimension each = {"point", count};
    SHEAF_CHECK(SHEAF_NEW(&record->positions, dimensions * count));
    SHEAF_CHECK(SHEAF_NEW(&record->studies, count));
    SHEAF_CHECK(SHEAF_NEW(&record->voxels, count));
    SHEAF_CHECK(SHEAF_NEW(&record->changes, count));
    for (int64_t index = 0; index < count; index++) {
        const lgcp_point *point = model->corpus.points + index;
        memcpy(record->positions + index * dimensions, point->at, (size_t)dimensions * sizeof(double));
        record->studies[index] = point->study;
        record->voxels[index] = point->cell < 0 ? -1 : model->domain.voxels[point->cell];
        record->changes[index] = point->changes;
    }
    store(job, "/points", "position", SHEAF_FLOAT64, record->positions, LGCP_AXES(each, {"axis", dimensions, names}));
    store(job, "/points", "study", SHEAF_INT32, record->studies, LGCP_AXES(each));
    store(job, "/points", "voxel", SHEAF_INT32, record->voxels, LGCP_AXES(each));
    store(job, "/points", "changes", SHEAF_UINT8, record->changes, LGCP_AXES(each));
    sheaf_layout_text(sheaf_job_layout(job), "/points/changes", "bits",
                      "1 converted from Talairach, 2 space assumed, 4 snapped, 8 dropped");
    return SHEAF_OK;
}

static sheaf_status record_design(const lgcp_model *model, sheaf_job *job, lgcp_record *record)
{
    const lgcp_design *design = &model->design;
    const sheaf_names *rasters = &model->domain.raster_names;
    SHEAF_CHECK(SHEAF_NEW(&record->study_names, model->corpus.count));
    SHEAF_CHECK(SHEAF_NEW(&record->publications, model->corpus.count));
    for (int study = 0; study < model->corpus.count; study++) {
        record->study_names[study] = model->corpus.studies[study].name;
        record->publications[study] = model->corpus.studies[study].publication;
    }
    const sheaf_dimension study = {"study", model->corpus.count, record->study_names},
                          covariate = {"covariate", design->columns, design->names.items};
    store(job, "/design", "values", SHEAF_FLOAT64, design->values, LGCP_AXES(study, covariate));
    store(job, "/design", "shift", SHEAF_FLOAT64, design->shifts, LGCP_AXES(covariate));
    store(job, "/design", "scale", SHEAF_FLOAT64, design->scales, LGCP_AXES(covariate));
    if (design->fields > 0)
        store(job, "/design", "profile", SHEAF_FLOAT64, design->profiles,
              LGCP_AXES({"field", design->fields, design->names.items}, covariate));
    store(job, "/design", "publication", SHEAF_INT32, record->publications, LGCP_AXES(study));
    if (model->corpus.file_count > 0)
        store(job, "/design", "points", SHEAF_FLOAT64, design->points, LGCP_AXES(study));
    if (rasters->count > 0)
        store(job, "/design", "raster_shift", SHEAF_FLOAT64, model->domain.raster_means,
              LGCP_AXES({"layer", rasters->count, rasters->items}));
    return SHEAF_OK;
}

sheaf_status lgcp_record_model(const lgcp_options *options, const lgcp_model *model, sheaf_job *job,
                               lgcp_record **record)
{
    const char *const files[] = {options->mask, options->rasters, options->studies, options->publications,
                                 options->regions};
    const uint64_t hash = lgcp_model_hash(model);
    const int *torus = model->torus.size;
    for (int index = 0; index < SHEAF_COUNT(files); index++)
        SHEAF_CHECK(sheaf_job_protect(job, files[index]));
    for (int index = 0; index < model->corpus.file_count; index++)
        SHEAF_CHECK(sheaf_job_protect(job, model->corpus.files[index]));
    SHEAF_CHECK(sheaf_job_depend_on_values(job, "points, covariates and mask", &hash, sizeof hash, NULL));
    store(job, "/maps", "affine", SHEAF_FLOAT64, &model->domain.lattice.affine,
          LGCP_AXES({"affine_row", 3}, {"affine_column", 4}));
    sheaf_layout_numbers(sheaf_job_layout(job), "/maps", "torus", SHEAF_INT64, (double[]){torus[2], torus[1], torus[0]},
                         3);
    SHEAF_CHECK(SHEAF_NEW(record, 1));
    SHEAF_CHECK(record_design(model, job, *record));
    return model->corpus.point_count > 0 ? record_points(model, job, *record) : SHEAF_OK;
}

void lgcp_record_release(lgcp_record *record)
{
    if (!record)
        return;
    free(record->positions);
    free(record->studies);
    free(record->voxels);
    free(record->publications);
    free(record->changes);
    free(record->study_names);
    free(record);
}
