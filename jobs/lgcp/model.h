/* A log-Gaussian Cox process with its data, on the host, in the notation of docs/lgcp.md. Axes are x, y and z. */
#pragma once

#include "jobs/lgcp/options.h"
#include "kernels/lgcp/spectrum.h"
#include "src/log.h"
#include "src/names.h"
#include "src/nifti.h"
#include "src/table.h"

#include <string.h>

typedef struct {
    sheaf_lattice lattice;
    sheaf_affine inverse;
    int dimensions;
    double spacing[3];
    int first[3], box[3]; /* that holds the cells */
    int cells;
    int *voxels;     /* of each cell, in the lattice */
    int *cell_at;    /* of each voxel, or -1 */
    double *volumes; /* or areas */
    double volume;   /* of them all */
    const double *window;

    sheaf_names raster_names;
    float *rasters; /* [raster][cell], less their */
    double *raster_means;

    sheaf_names region_names;
    int *region_starts, *region_cells, largest_region;
} lgcp_domain;

typedef struct {
    const char *name, *alias; /* by either of which a table can list it */
    int file, publication;
    double subjects; /* NaN if its file does not say */
} lgcp_study;

/* What was done to a point. */
enum { LGCP_CONVERTED = 1, LGCP_ASSUMED = 2, LGCP_SNAPPED = 4, LGCP_DROPPED = 8 };

typedef struct {
    double at[3]; /* in the mask's coordinates */
    int study, cell;
    uint8_t changes;
} lgcp_point;

typedef struct {
    const char *const *files;
    int file_count;
    bool omits_empty_studies; /* as a table of points must */
    bool in_mni;              /* some point is known to be */
    lgcp_study *studies;
    int count;
    lgcp_point *points;
    int64_t point_count;
    sheaf_names texts, publications;
} lgcp_corpus;

typedef struct {
    sheaf_names names; /* of the columns, the spatial ones first */
    int columns, fields;
    double *values; /* [study][column] */
    double *points; /* of each study, within the mask */
    double total_points;
    double shifts[LGCP_MOST_COLUMNS], scales[LGCP_MOST_COLUMNS];
    double constant[LGCP_MOST_COLUMNS];                     /* the coefficients that make 1 in every study */
    int types[LGCP_MOST_COLUMNS], type_count;               /* the columns that are 0 or 1, */
    double type_sizes[LGCP_MOST_COLUMNS];                   /* and their studies */
    double profiles[SHEAF_MOST_FIELDS * LGCP_MOST_COLUMNS]; /* [field][column]: the study whose intensity is mapped */
} lgcp_design;

typedef struct {
    sheaf_scalar scalar;
    double start;       /* NaN to have it chosen */
    double information; /* about it, roughly, at the start */
    bool fixed;
} lgcp_parameter;

typedef struct {
    lgcp_domain domain;
    lgcp_corpus corpus;
    lgcp_design design;
    double kappa; /* 0 for no publication effects */
    bool prior_only;
    lgcp_parameter *parameters;
    int parameter_count;
    sheaf_torus torus;
    sheaf_nodes nodes;
} lgcp_model;

/* The kinds of parameter, in the order of the scalars. */
enum { LGCP_BETA, LGCP_RASTER, LGCP_SIGMA, LGCP_RHO, LGCP_PARAMETER_KINDS };

/* model.c. With no files of points, it is a model to simulate from. The options are resolved on the way. */
sheaf_status lgcp_model_read(lgcp_options *options, const char *const *files, int file_count, const sheaf_log *log,
                             lgcp_model *model);
void lgcp_model_release(lgcp_model *model);
sheaf_range lgcp_parameters_of(const lgcp_model *model, int kind);
const char *const *lgcp_names_of(const lgcp_model *model, int kind);
uint64_t lgcp_model_hash(const lgcp_model *model); /* of all that decides the draws */

/* layers.c: named images, from NIfTI or from a table of places on a grid. Where a table has no row they are NaN. */
typedef struct {
    sheaf_image image;
    sheaf_names names;
} lgcp_layers;

sheaf_status lgcp_layers_read(const char *file, lgcp_layers *layers);
void lgcp_layers_release(lgcp_layers *layers);

/* domain.c */
sheaf_status lgcp_domain_read(const lgcp_options *options, const sheaf_log *log, lgcp_domain *domain);
void lgcp_voxel_indices(const sheaf_lattice *lattice, int64_t voxel, double indices[3]);
int64_t lgcp_voxel_at(const sheaf_lattice *lattice, const double indices[3]); /* -1 beyond; a plane has no third */
void lgcp_cell_center(const lgcp_domain *domain, int cell, double at[3]);
int lgcp_cell_of(const lgcp_domain *domain, const double at[3]); /* -1 outside */
int lgcp_cell_near(const lgcp_domain *domain, const double at[3], double reach);

/* overlays.c */
sheaf_status lgcp_take_rasters(const char *name, const lgcp_layers *layers, const sheaf_log *log, lgcp_domain *domain);
sheaf_status lgcp_read_regions(const char *name, lgcp_domain *domain);

/* corpus.c */
sheaf_status lgcp_corpus_read(const lgcp_options *options, const lgcp_domain *domain, const sheaf_log *log,
                              lgcp_corpus *corpus);
sheaf_status lgcp_add_study(lgcp_corpus *corpus, int file, const char *name, const char *publication);

/* covariates.c: the table of --studies, and each study's row in it. It may add studies, and sets their publications. */
typedef struct {
    sheaf_table table;
    int64_t *rows;        /* NULL if there is no table */
    int key, publication; /* columns, or -1 */
    sheaf_names keys;
    int64_t *first_rows; /* of each key */
} lgcp_covariates;

sheaf_status lgcp_covariates_read(const lgcp_options *options, const sheaf_log *log, lgcp_corpus *corpus,
                                  lgcp_covariates *covariates);
sheaf_status lgcp_covariates_find(const lgcp_covariates *covariates, const char *name, int *column); /* or -1 */
void lgcp_covariates_release(lgcp_covariates *covariates);

/* design.c */
sheaf_status lgcp_design_make(const lgcp_options *options, const lgcp_corpus *corpus, const lgcp_covariates *covariates,
                              const sheaf_log *log, lgcp_design *design);

/* parameters.c and torus.c */
sheaf_status lgcp_set_parameters(lgcp_options *options, lgcp_model *model);
void lgcp_start_position(const lgcp_model *model, uint64_t seed, int64_t chain, double *position);
double lgcp_phi_of(const lgcp_model *model, double rho);
sheaf_status lgcp_fit_torus(const lgcp_options *options, const sheaf_log *log, lgcp_model *model);
