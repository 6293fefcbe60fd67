#include "jobs/tomo/stack.h"

#include "jobs/tomo/options.h"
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

static sheaf_status open_images(tomo_stack *stack, const sheaf_log *log, const char *name)
{
    sheaf_path record;
    SHEAF_CHECK(sheaf_path_format(&record, "%s/sheaf.h5.partial",
                                  sheaf_path_is_folder(name) ? name : sheaf_path_folder(name).text));
    if (sheaf_path_exists(record.text) &&
        (sheaf_path_is_folder(name) || strncmp(sheaf_path_base(name), "slice_", strlen("slice_")) == 0))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is an unfinished run; finish it with --resume", name);
    SHEAF_CHECK(sheaf_dataset_open_images(name, &stack->dataset));
    char *const *files = stack->dataset->sources;
    const int count = stack->dataset->source_count, gap = stack->dataset->first_gap;
    if (count > 1)
        sheaf_say(log, SHEAF_NOTE, "%s: %d files, from %s to %s", name, count, sheaf_path_base(files[0]),
                  sheaf_path_base(files[count - 1]));
    if (gap > 0)
        sheaf_say(log, SHEAF_WARNING, "%s: the numbering is uneven from %s to %s; are files missing?", name,
                  sheaf_path_base(files[gap - 1]), sheaf_path_base(files[gap]));
    return SHEAF_OK;
}

static sheaf_status open_h5(tomo_stack *stack, const char *role, const char *text, const char *const *paths)
{
    sheaf_source source;
    SHEAF_CHECK(sheaf_source_parse(text, &source));
    SHEAF_CHECK(sheaf_h5_file_open(source.file.text, &stack->file));
    SHEAF_CHECK(refuse_unfinished(stack->file));
    SHEAF_CHECK(find_path(stack->file, role, paths, &source.path));
    return sheaf_dataset_open(stack->file, source.path, &stack->dataset);
}

sheaf_status tomo_stack_open(tomo_stack *stack, sheaf_job *job, const char *role, const char *text,
                             const char *const *paths, int axis_to_add)
{
    SHEAF_CHECK(sheaf_names_images(text) ? open_images(stack, sheaf_job_log(job), text)
                                         : open_h5(stack, role, text, paths));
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
    free(stack->frames);
}

bool tomo_stack_sibling(const tomo_stack *stack, const char *name, sheaf_path *source)
{
    if (!stack->file)
        return false;
    const char *path = stack->dataset->path, *file = stack->file->name.text;
    return sheaf_path_format(source, "%s:%.*s%s", file, (int)(sheaf_path_base(path) - path), path, name) == SHEAF_OK &&
           sheaf_h5_file_has(stack->file, source->text + strlen(file) + 1);
}

static sheaf_status read_run(const tomo_stack *stack, int64_t member, sheaf_box box, void *values, int threads)
{
    sheaf_box stored = {stack->members > 0, {member}, {1}};

    for (int axis = 0; axis < 3; axis++)
        if (axis != stack->added_axis) {
            stored.first[stored.rank] = box.first[axis];
            stored.count[stored.rank++] = box.count[axis];
        }
    return sheaf_dataset_read(stack->dataset, stored, values, threads);
}

sheaf_status tomo_stack_read(const tomo_stack *stack, int64_t member, sheaf_box box, void *values, int threads)
{
    if (!stack->frames)
        return stack->dataset ? read_run(stack, member, box, values, threads) : SHEAF_OK;
    const int64_t *frames = stack->frames + box.first[0];
    for (int64_t first = 0, end = 1; first < box.count[0]; first = end++) {
        while (end < box.count[0] && frames[end] == frames[end - 1] + 1)
            end++;
        const sheaf_box run = sheaf_box_narrow(box, 0, (sheaf_range){frames[first], end - first});
        SHEAF_CHECK(read_run(stack, member, run, values, threads));
        values = (char *)values + tomo_stack_bytes(stack, run);
    }
    return SHEAF_OK;
}

int64_t tomo_stack_bytes(const tomo_stack *stack, sheaf_box box)
{
    return stack->dataset ? sheaf_box_elements(box) * sheaf_type_size(stack->dataset->type) : 0;
}

int64_t tomo_stack_read_bytes(const tomo_stack *stack, int threads)
{
    return stack->dataset ? sheaf_dataset_read_bytes(stack->dataset, threads) : 0;
}

static sheaf_status read_dataset(const sheaf_source *source, const char *usual_path, sheaf_number_list *list)
{
    sheaf_status status = SHEAF_OK;
    const char *path = source->path ? source->path : usual_path;
    sheaf_h5_file *file = NULL;
    sheaf_dataset *dataset = NULL;
    char *units = NULL;
    SHEAF_TRY(sheaf_h5_file_open(source->file.text, &file));
    SHEAF_TRY(sheaf_dataset_open(file, path, &dataset));
    int64_t longest = 1;
    for (int axis = 0; axis < dataset->shape.rank; axis++)
        longest = sheaf_max(longest, dataset->shape.size[axis]);
    list->count = sheaf_shape_elements(dataset->shape);
    if (list->count != longest || list->count > TOMO_MOST_VIEWS)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is %s; a list of at most %d is wanted", dataset->name.text,
                             sheaf_shape_words(dataset->shape).text, TOMO_MOST_VIEWS));
    SHEAF_TRY(SHEAF_NEW(&list->values, list->count));
    SHEAF_TRY(sheaf_dataset_read_as(dataset, sheaf_box_whole(dataset->shape), SHEAF_FLOAT64, list->values));
    units = sheaf_h5_file_attribute(file, path, "units");
    snprintf(list->heading, sizeof list->heading, "%s", units ? units : "");
done:
    free(units);
    sheaf_dataset_close(dataset);
    sheaf_h5_file_close(file);
    return status;
}

sheaf_status tomo_read_list(const char *text, const char *usual_path, const char *const *headings,
                            sheaf_number_list *list)
{
    sheaf_source source;
    SHEAF_CHECK(sheaf_source_parse(text, &source));
    return source.path || sheaf_is_h5_file(source.file.text)
               ? read_dataset(&source, usual_path, list)
               : sheaf_number_list_read(source.file.text, headings, TOMO_MOST_VIEWS, list);
}
