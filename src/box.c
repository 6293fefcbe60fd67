#include "src/box.h"

#include <string.h>

int64_t sheaf_shape_elements(sheaf_shape shape)
{
    return sheaf_box_elements(sheaf_box_whole(shape));
}

bool sheaf_shape_equal(sheaf_shape a, sheaf_shape b)
{
    return a.rank == b.rank && memcmp(a.size, b.size, (size_t)a.rank * sizeof a.size[0]) == 0;
}

sheaf_box sheaf_box_whole(sheaf_shape shape)
{
    sheaf_box box = {.rank = shape.rank};
    memcpy(box.count, shape.size, sizeof box.count);
    return box;
}

sheaf_box sheaf_box_narrow(sheaf_box box, int axis, sheaf_range range)
{
    box.first[axis] = range.first;
    box.count[axis] = range.count;
    return box;
}

sheaf_box sheaf_box_overlap(sheaf_box a, sheaf_box b)
{
    sheaf_box common = a;
    for (int axis = 0; axis < a.rank; axis++) {
        const int64_t end = sheaf_min(a.first[axis] + a.count[axis], b.first[axis] + b.count[axis]);
        common.first[axis] = sheaf_max(a.first[axis], b.first[axis]);
        common.count[axis] = sheaf_max(end - common.first[axis], 0);
    }
    return common;
}

int64_t sheaf_box_elements(sheaf_box box)
{
    int64_t elements = 1;
    for (int axis = 0; axis < box.rank; axis++)
        elements *= box.count[axis];
    return elements;
}

static sheaf_cut cut_no_higher_than(sheaf_box box, int highest_axis, int64_t limit)
{
    sheaf_cut cut = {.box = box, .axis = box.rank - 1, .step = 1};
    if (sheaf_box_elements(box) == 0)
        return cut;
    int64_t below = 1;
    while (cut.axis > highest_axis && below * box.count[cut.axis] <= limit)
        below *= box.count[cut.axis--];
    cut.step = sheaf_clamp(limit / below, 1, box.count[cut.axis]);
    cut.count = sheaf_ceil_div(box.count[cut.axis], cut.step);
    for (int axis = 0; axis < cut.axis; axis++)
        cut.count *= box.count[axis];
    return cut;
}

sheaf_cut sheaf_box_cut(sheaf_box box, int64_t limit)
{
    return cut_no_higher_than(box, 0, limit);
}

sheaf_cut sheaf_box_cut_runs(sheaf_box box, sheaf_box a, sheaf_box b, int64_t limit)
{
    int axis = box.rank - 1;
    while (axis > 0 && box.count[axis] == a.count[axis] && box.count[axis] == b.count[axis])
        axis--;
    return cut_no_higher_than(box, axis, limit);
}

sheaf_box sheaf_cut_part(const sheaf_cut *cut, int64_t index)
{
    sheaf_box part = cut->box;
    for (int axis = cut->axis; axis >= 0; axis--) {
        const int64_t step = axis == cut->axis ? cut->step : 1;
        const int64_t steps = sheaf_ceil_div(part.count[axis], step), skipped = index % steps * step;
        part.first[axis] += skipped;
        part.count[axis] = sheaf_min(step, part.count[axis] - skipped);
        index /= steps;
    }
    return part;
}

int64_t sheaf_box_offset(sheaf_box inner, sheaf_box outer)
{
    int64_t offset = 0;
    for (int axis = 0; axis < outer.rank; axis++)
        offset = offset * outer.count[axis] + inner.first[axis] - outer.first[axis];
    return offset;
}

void sheaf_box_copy(void *target, sheaf_box target_box, const void *source, sheaf_box source_box, int64_t element_size)
{
    const sheaf_cut runs =
        sheaf_box_cut_runs(sheaf_box_overlap(target_box, source_box), target_box, source_box, INT64_MAX);
    for (int64_t index = 0; index < runs.count; index++) {
        const sheaf_box run = sheaf_cut_part(&runs, index);
        memcpy((char *)target + sheaf_box_offset(run, target_box) * element_size,
               (const char *)source + sheaf_box_offset(run, source_box) * element_size,
               (size_t)(sheaf_box_elements(run) * element_size));
    }
}

sheaf_box sheaf_box_stack(sheaf_range first_axis, sheaf_box box)
{
    sheaf_box stacked = {box.rank + 1, {first_axis.first}, {first_axis.count}};
    for (int axis = 0; axis < box.rank; axis++) {
        stacked.first[axis + 1] = box.first[axis];
        stacked.count[axis + 1] = box.count[axis];
    }
    return stacked;
}
