/* What the files of `sheaf destripe` share. */
#pragma once

#include "kernels/destripe/destriper.h"
#include "mpi/input.h"
#include "mpi/reordering.h"

typedef enum {
    DESTRIPE_DEFAULT,
    DESTRIPE_ORIGINAL,
    DESTRIPE_FIJI,
    DESTRIPE_PYVSNR,
    DESTRIPE_PYVSNR_NORM
} destripe_preset;

typedef struct {
    sheaf_texts stripes;
    const char *parameters, *dead_pixels;
    int preset, periodic, per_image, as_float32, axis;
    bool multiplicative, volume, keeps_stripes;
    int64_t iterations, batch;
    double strength, offset, dead_value, gap, penalty, relaxation;
    sheaf_numbers spacing;
} destripe_options;

extern const sheaf_option destripe_option_table[];

/* The input as items along one axis: pages or slices, each of which holds an image for each colour. */
typedef struct {
    sheaf_input input;
    sheaf_reordering reordering;
    sheaf_shape shape; /* the dataset's, with the axis of items if that lacks it */
    int item_axis, row_axis, column_axis, sample_axis;
    int64_t members, items, samples; /* the first is 0 without a batch */
    sheaf_page_order order;          /* with counts of at least 1; a depth of 1 unless it is taken as volumes */
    double spacing[3], microns[3];   /* as the file has them; 0 where unknown */
} destripe_stack;

enum {
    DESTRIPE_DATA,
    DESTRIPE_STRIPES,
    DESTRIPE_ITERATIONS,
    DESTRIPE_GAP,
    DESTRIPE_ENERGY,
    DESTRIPE_FAULTS,
    DESTRIPE_RESULTS
};

typedef struct {
    destripe_options options; /* first, for the option table */
    destripe_stack stack;
    sheaf_destripe_settings settings;
    sheaf_names texts; /* that the options point to */
    sheaf_array *results[DESTRIPE_RESULTS], *reference, *doubts, *ridges, *filter;
    double *references; /* [channel], or NULL where each image has its own */
    struct destripe_tools *tools;
} destripe;

/* options.c: takes in a parameter file, fills in what was left to the preset, and makes the settings. */
sheaf_status destripe_resolve_options(destripe *state, sheaf_job *job);

/* fiji.c: adds what a parameter file says to the options. */
sheaf_status destripe_read_fiji(const char *name, destripe_options *options, sheaf_names *texts);

/* filters.c: the filters and the dead pixels, with their files. Reading comes before the stack is opened. */
sheaf_status destripe_read_filters(destripe *state, sheaf_job *job);
sheaf_status destripe_fit_filters(destripe *state, sheaf_job *job);

/* stack.c */
sheaf_status destripe_open_stack(destripe *state, sheaf_job *job);
sheaf_box destripe_box(const destripe_stack *stack, int64_t member, sheaf_range items);
sheaf_status destripe_read(const destripe_stack *stack, sheaf_box box, void *values, int threads);
int64_t destripe_read_bytes(const destripe_stack *stack, int threads);
int64_t destripe_channels(const destripe_stack *stack);
int64_t destripe_channel_of(const destripe_stack *stack, int64_t item, int64_t sample);

/* In a dense array of `box`: the strides of an image or a volume, and where that of an item and a sample starts. */
void destripe_strides(const destripe_stack *stack, sheaf_box box, int64_t strides[3]);
int64_t destripe_start(const destripe_stack *stack, sheaf_box box, int64_t item, int64_t sample);

/* The values of one sample in a dense array of one item, as the solver would see them. */
sheaf_status destripe_take_image(const destripe *state, sheaf_device *host, sheaf_stripe_reading reading,
                                 const void *item, sheaf_type type, int64_t sample, float *image);

/* survey.c: adds its phase, if it is needed. */
sheaf_status destripe_add_survey(destripe *state, sheaf_job *job);

/* batches.c */
sheaf_status destripe_add_phases(destripe *state, sheaf_job *job);

/* report.c */
sheaf_status destripe_finish(void *state, sheaf_job *job);
