/* What the parts of `sheaf register` share. */
#pragma once

#include "jobs/register/images.h"
#include "kernels/register/registrar.h"

/* The files of a pair. The fixed image's are even. */
enum {
    REGISTER_FIXED,
    REGISTER_MOVING,
    REGISTER_FIXED_MASK,
    REGISTER_MOVING_MASK,
    REGISTER_FIXED_LABELS,
    REGISTER_MOVING_LABELS,
    REGISTER_IMAGES,
    REGISTER_INITIAL = REGISTER_IMAGES,
    REGISTER_FILES
};

/* The results of a pair: its row of the summary, and then its own arrays. */
enum {
    REGISTER_BEFORE,
    REGISTER_ALIGNED,
    REGISTER_AFTER,
    REGISTER_OVERLAP,
    REGISTER_DICE,
    REGISTER_LEAST_JACOBIAN,
    REGISTER_FOLDED,
    REGISTER_RESIDUAL,
    REGISTER_MISSING,
    REGISTER_SECONDS,
    REGISTER_COLUMNS,
    REGISTER_DATE = REGISTER_COLUMNS,
    REGISTER_HISTORY,
    REGISTER_WARPED,
    REGISTER_AFFINE,
    REGISTER_FIELD,
    REGISTER_INVERSE,
    REGISTER_JACOBIAN,
    REGISTER_LABELS,
    REGISTER_PREVIEW,
    REGISTER_RESULTS
};

/* A preview is [fixed, moving at the start, moving at the end][plane][row][column]. */
enum { REGISTER_PREVIEW_SIDE = 256 };

typedef struct {
    const char *table, *files[REGISTER_FILES], *stages;
    int preset, metric, start, step_rule;
    int64_t bins, radius;
    sheaf_numbers shrinks, iterations, windows[2], raw_shape;
    double fluid_sigma, elastic_sigma, step, tolerance, fill;
    bool jacobian;
} register_options;

typedef struct {
    const char *files[REGISTER_FILES]; /* NULL where it has none */
    int line;                          /* in the table */
    const register_image *images[REGISTER_IMAGES];
    sheaf_affine initial;
    const char *fault; /* that its headers show, or NULL */
    double place[4][4];
} register_pair;

typedef struct {
    register_options options;
    sheaf_registration_settings settings;
    sheaf_job *job;

    int count;
    register_pair *pairs;
    const char **names;
    uint64_t *stamps;
    sheaf_names texts; /* that those point to */
    sheaf_names image_files;
    register_image *images;

    sheaf_array *summary[REGISTER_WARPED];
    sheaf_array **arrays[REGISTER_RESULTS]; /* from REGISTER_WARPED on, for each pair */

    /* The fixed image's part of the last parcel, for the next pair that has the same files. */
    struct {
        const register_pair *pair;
        char *parcel;
    } kept;
    struct register_tools *tools;
} register_cohort;

extern const sheaf_option register_option_table[];
extern const char *const register_column_names[REGISTER_WARPED];

sheaf_status register_resolve_options(register_options *options, sheaf_registration_settings *settings);

/* From the inputs or the table, with their names. */
sheaf_status register_list_pairs(register_cohort *cohort);
sheaf_status register_name_pairs(register_cohort *cohort);

/* Reads the headers. It fails only for a file that all pairs share, or if no pair is sound. */
sheaf_status register_inspect_pairs(register_cohort *cohort);

sheaf_status register_add_phase(register_cohort *cohort);

/* Refuses files that would be written over inputs. */
sheaf_status register_check_exports(const register_cohort *cohort);
int64_t register_export_bytes(const register_cohort *cohort, int64_t pair, int threads); /* of host memory */
sheaf_status register_export_pair(const register_cohort *cohort, int64_t pair, int threads);

/* This rank's share of the pairs that an earlier run did and did not export. */
sheaf_status register_export_rest(void *cohort, sheaf_job *job);

sheaf_status register_report(void *cohort, sheaf_job *job);
