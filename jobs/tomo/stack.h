/* A dataset seen as three axes: a volume [z][y][x], or frames [view][row][column]. A fourth in front makes a batch. */
#pragma once

#include "mpi/job.h"

typedef struct {
    sheaf_h5_file *file;
    sheaf_dataset *dataset; /* NULL if there is none */
    sheaf_shape shape;
    int64_t members; /* 0 unless it is a batch */
    int added_axis;  /* that a dataset of two axes lacks; -1 if it has three */
} tomo_stack;

/* Opens "FILE.h5:/path", or in a bare file the first of `paths` (ending with NULL) that it has. The job then depends
 * on it, as `role`. */
sheaf_status tomo_stack_open(tomo_stack *stack, sheaf_job *job, const char *role, const char *source,
                             const char *const *paths, int axis_to_add);
void tomo_stack_close(tomo_stack *stack);

/* The source of what stands in the same group as the stack under `name`; false if nothing does. */
bool tomo_stack_sibling(const tomo_stack *stack, const char *name, sheaf_path *source);

sheaf_status tomo_stack_read(const tomo_stack *stack, int64_t member, sheaf_box box, void *values, int threads);

/* Both are 0 for a stack that is not there. */
int64_t tomo_stack_bytes(const tomo_stack *stack, sheaf_box box);
int64_t tomo_stack_read_bytes(const tomo_stack *stack, int threads);
