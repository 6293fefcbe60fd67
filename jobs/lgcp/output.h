/* What the outputs of lgcp and simulate-points have in common. */
#pragma once

#include "jobs/lgcp/model.h"
#include "mpi/job.h"

#define LGCP_AXES(...) ((const sheaf_dimension[]){__VA_ARGS__, {0}})

/* Makes the result depend on the model, and stores its data as they were taken. The caller frees `*record`. */
typedef struct lgcp_record lgcp_record;
sheaf_status lgcp_record_model(const lgcp_options *options, const lgcp_model *model, sheaf_job *job,
                               lgcp_record **record);
void lgcp_record_release(lgcp_record *record);

/* In /maps: an image on the mask's lattice for each label of `axis`. */
sheaf_array *lgcp_declare_maps(const lgcp_model *model, sheaf_job *job, const char *name, sheaf_dimension axis);

/* Each of them as NIfTI, and as a picture. */
sheaf_status lgcp_export_maps(const lgcp_model *model, const sheaf_array *maps, sheaf_job *job);
