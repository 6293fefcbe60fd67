/* Shapes of dense arrays, slowest axis first, and rectangular parts of them. */
#pragma once

#include "src/numeric.h"

enum { SHEAF_MAX_RANK = 4 };

typedef struct {
    int rank;
    int64_t size[SHEAF_MAX_RANK];
} sheaf_shape;

typedef struct {
    int rank;
    int64_t first[SHEAF_MAX_RANK], count[SHEAF_MAX_RANK];
} sheaf_box;

int64_t sheaf_shape_elements(sheaf_shape shape);
bool sheaf_shape_equal(sheaf_shape a, sheaf_shape b);

sheaf_box sheaf_box_whole(sheaf_shape shape);
sheaf_box sheaf_box_narrow(sheaf_box box, int axis, sheaf_range range);
sheaf_box sheaf_box_overlap(sheaf_box a, sheaf_box b);
int64_t sheaf_box_elements(sheaf_box box);

SHEAF_SHARED sheaf_range sheaf_box_range(const sheaf_box *box, int axis)
{
    return sheaf_range_of(box->first[axis], box->count[axis]);
}

/* With one more axis in front. */
sheaf_box sheaf_box_stack(sheaf_range first_axis, sheaf_box box);

/* A box cut into boxes that follow one another in its own memory order. */
typedef struct {
    sheaf_box box;
    int axis;      /* parts are whole below this axis, and one thick above it */
    int64_t step;  /* their thickness along it */
    int64_t count; /* how many there are */
} sheaf_cut;

/* Cuts into parts of at most `limit` elements. */
sheaf_cut sheaf_box_cut(sheaf_box box, int64_t limit);

/* The same, such that each part is also one run of memory in dense arrays of the boxes `a` and `b`. */
sheaf_cut sheaf_box_cut_runs(sheaf_box box, sheaf_box a, sheaf_box b, int64_t limit);

sheaf_box sheaf_cut_part(const sheaf_cut *cut, int64_t index);

/* Where `inner` starts, in elements, in a dense array that holds `outer`. */
int64_t sheaf_box_offset(sheaf_box inner, sheaf_box outer);

/* Copies what two overlapping boxes have in common from a dense array of the one to a dense array of the other. */
void sheaf_box_copy(void *target, sheaf_box target_box, const void *source, sheaf_box source_box, int64_t element_size);
