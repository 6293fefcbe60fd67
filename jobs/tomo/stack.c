#include "jobs/tomo/stack.h"

#include "src/words.h"

#include <stdlib.h>

/* Its pending units would read as zeros. */
static sheaf_status refuse_unfinished(const sheaf_h5_file *file)
{
    if (sheaf_path_ends_with(file->name.text, ".partial") && sheaf_h5_file_has(file, "/status"))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is an unfinished run; finish it with --resume", file->name.text);
    return SHEAF_OK;
}

static sheaf_status find_path(const sheaf_h5_file *file, const char *role, const char *const *paths, const char **path)
{
    for (const char *const *candidate = paths; *candidate && !*path; candidate++)
        if (sheaf_h5_file_has(file, *candidate))
            *path = *candidate;
    if (*path)
        return SHEAF_OK;
    sheaf_set_message("%s has no %s; name the %s as FILE.h5:/path", file->name.text, paths[0], role);
    sheaf_h5_file_hint(file);
    return SHEAF_BAD_INPUT;
}

sheaf_status tomo_stack_open(tomo_stack *stack, sheaf_job *job, const char *role, const char *text,
                             const char *const *paths, int axis_to_add)
{
    sheaf_source source;
    SHEAF_CHECK(sheaf_source_parse(text, &source));
    SHEAF_CHECK(sheaf_h5_file_open(source.file.text, &stack->file));
    SHEAF_CHECK(refuse_unfinished(stack->file));
    SHEAF_CHECK(find_path(stack->file, role, paths, &source.path));
    SHEAF_CHECK(sheaf_dataset_open(stack->file, source.path, &stack->dataset));
    const sheaf_shape stored = stack->dataset->shape;
    if (stored.rank < 2)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is %s; the %s must have 3 axes, or 2, or 4 for a batch",
                          stack->dataset->name.text, sheaf_shape_words(stored).text, role);
    stack->added_axis = stored.rank == 2 ? axis_to_add : -1;
    stack->shape.rank = 3;
    stack->members = stored.rank == 4 ? stored.size[0] : 0;
    for (int axis = 0, taken = stack->members > 0; axis < 3; axis++)
        stack->shape.size[axis] = axis == stack->added_axis ? 1 : stored.size[taken++];
    return sheaf_job_depend_on_dataset(job, role, stack->dataset);
}

void tomo_stack_close(tomo_stack *stack)
{
    sheaf_dataset_close(stack->dataset);
    sheaf_h5_file_close(stack->file);
}

bool tomo_stack_sibling(const tomo_stack *stack, const char *name, sheaf_path *source)
{
    const char *path = stack->dataset->path, *file = stack->file->name.text;
    return sheaf_path_format(source, "%s:%.*s%s", file, (int)(sheaf_path_base(path) - path), path, name) == SHEAF_OK &&
           sheaf_h5_file_has(stack->file, source->text + strlen(file) + 1);
}

sheaf_status tomo_stack_read(const tomo_stack *stack, int64_t member, sheaf_box box, void *values, int threads)
{
    sheaf_box stored = {stack->members > 0, {member}, {1}};
    if (!stack->dataset)
        return SHEAF_OK;
    for (int axis = 0; axis < 3; axis++)
        if (axis != stack->added_axis) {
            stored.first[stored.rank] = box.first[axis];
            stored.count[stored.rank++] = box.count[axis];
        }
    return sheaf_dataset_read(stack->dataset, stored, values, threads);
}

int64_t tomo_stack_bytes(const tomo_stack *stack, sheaf_box box)
{
    return stack->dataset ? sheaf_box_elements(box) * sheaf_type_size(stack->dataset->type) : 0;
}

int64_t tomo_stack_read_bytes(const tomo_stack *stack, int threads)
{
    return stack->dataset ? sheaf_dataset_read_bytes(stack->dataset, threads) : 0;
}
