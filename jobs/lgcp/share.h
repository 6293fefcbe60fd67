/* A rank's whole publications, and the groups that their integrals are taken over, as kernels/lgcp/state.h has them. */
#pragma once

#include "jobs/lgcp/model.h"

typedef struct {
    sheaf_range publications;
    int studies, groups, links, quads;
    int *first_studies;
    double *design, *points;
    float *counts;
    sheaf_quad *rows;
    int *study_starts, *group_starts;
    sheaf_link *by_study, *by_group;
} lgcp_share;

/* With no likelihood it has no studies. */
sheaf_status lgcp_share_make(const lgcp_model *model, int rank, int size, lgcp_share *share);
void lgcp_share_release(lgcp_share *share);
