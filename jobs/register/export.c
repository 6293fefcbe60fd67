/* A pair's results as the files that ANTs would write, taken from the output. */
#include "jobs/register/itk_affine.h"
#include "jobs/register/preview.h"
#include "src/clock.h"
#include "src/gzip.h"

#include <pthread.h>
#include <stdlib.h>

static const char *const ENDINGS[REGISTER_RESULTS] = {
    [REGISTER_WARPED] = "_warped.nii.gz",     [REGISTER_AFFINE] = "_affine.mat",
    [REGISTER_FIELD] = "_warp.nii.gz",        [REGISTER_INVERSE] = "_inverse_warp.nii.gz",
    [REGISTER_JACOBIAN] = "_jacobian.nii.gz", [REGISTER_LABELS] = "_labels.nii.gz",
    [REGISTER_PREVIEW] = "_overlay.png"};

static sheaf_status name_file(const register_cohort *cohort, int64_t pair, int result, sheaf_path *name)
{
    return sheaf_job_export_path(cohort->job, cohort->names[pair], ENDINGS[result], name);
}

/* An old field beside a new affine would be applied without complaint. */
static void warn_of_leftovers(const register_cohort *cohort, const sheaf_names *written)
{
    sheaf_path name, first;
    int count = 0;
    for (int pair = 0; pair < cohort->count; pair++)
        for (int result = REGISTER_WARPED; result < REGISTER_RESULTS; result++)
            if (name_file(cohort, pair, result, &name) == SHEAF_OK && sheaf_names_find(written, name.text) < 0 &&
                sheaf_path_exists(name.text) && count++ == 0)
                first = name;
    if (count > 0)
        sheaf_say(
            sheaf_job_log(cohort->job), SHEAF_WARNING,
            "%d file%s from another run will stay beside this one's exports, and must not be used with them; one is %s",
            count, sheaf_plural(count), first.text);
}

sheaf_status register_check_exports(const register_cohort *cohort)
{
    const sheaf_controls *controls = &sheaf_job_request(cohort->job)->controls;
    sheaf_status status = SHEAF_OK;
    sheaf_names taken = {0};
    sheaf_path name;
    if (!controls->export)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_job_export_path(cohort->job, sheaf_path_stem(controls->output).text, "_summary.csv", &name));
    for (int pair = 0; pair < cohort->count; pair++)
        for (int result = REGISTER_WARPED; result < REGISTER_RESULTS; result++) {
            if (!cohort->arrays[result][pair])
                continue;
            SHEAF_TRY(name_file(cohort, pair, result, &name));
            if (sheaf_names_find(&taken, name.text) >= 0)
                SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT,
                                     "two pairs would both export %s; name them otherwise in a table (--pairs)",
                                     name.text));
            SHEAF_TRY(sheaf_names_add(&taken, name.text, NULL));
        }
    warn_of_leftovers(cohort, &taken);
done:
    sheaf_names_release(&taken);
    return status;
}

/* Back to their file's type, in place, where that is no wider. */
static sheaf_type narrow_labels(const register_pair *pair, void *values, int64_t count)
{
    const sheaf_nifti_header *header = &pair->images[REGISTER_MOVING_LABELS]->header;
    if (header->slope != 1 || header->intercept != 0 || sheaf_type_is_float(header->type) ||
        sheaf_type_size(header->type) > sheaf_type_size(SHEAF_INT32))
        return SHEAF_INT32;
    for (int64_t index = 0; index < count; index++) {
        int32_t label;
        memcpy(&label, (char *)values + index * (int64_t)sizeof label, sizeof label);
        sheaf_element_store(values, header->type, index, label);
    }
    return header->type;
}

static sheaf_status write_file(const register_pair *pair, int result, sheaf_shape shape, void *values, const char *name,
                               int threads)
{
    const register_image *fixed = pair->images[REGISTER_FIXED];
    const bool planar = fixed->planar && pair->images[REGISTER_MOVING]->planar;
    if (result == REGISTER_AFFINE)
        return register_affine_write(name, values, planar);
    if (result == REGISTER_PREVIEW)
        return register_preview_draw(name, values, shape.size[1]);
    const sheaf_type type =
        result == REGISTER_LABELS ? narrow_labels(pair, values, sheaf_shape_elements(shape)) : SHEAF_FLOAT32;
    const sheaf_nifti_header header =
        shape.rank == 4 ? register_field_header(fixed, planar) : register_header_like(fixed, type);
    return sheaf_nifti_write(name, &header, values, threads);
}

typedef struct {
    const register_cohort *cohort;
    int64_t pair;
    int result, threads;
    double date;
    sheaf_path name;
    pthread_t thread;
    sheaf_outcome outcome;
} export_file;

static void *export_result(void *argument)
{
    sheaf_status status = SHEAF_OK;
    export_file *file = argument;
    const sheaf_array *array = file->cohort->arrays[file->result][file->pair];
    const sheaf_path folder = sheaf_path_folder(file->name.text);
    void *values = NULL;
    SHEAF_TRY(sheaf_folder_make(folder.text));
    SHEAF_TRY(sheaf_array_read_whole(array, &values));
    SHEAF_TRY(write_file(&file->cohort->pairs[file->pair], file->result, array->shape, values, file->name.text,
                         file->threads));
    sheaf_date_set(file->name.text, file->date);
done:
    free(values);
    sheaf_outcome_keep(&file->outcome, status);
    return NULL;
}

/* Of a pair's files only the two fields are large. */
static int threads_of_file(int threads)
{
    return (int)sheaf_ceil_div(threads, 2);
}

/* Side by side, since a file takes only one write at a time. */
static sheaf_status export_results(export_file *files, int count)
{
    int started = 0, error = 0;
    while (started < count && !(error = pthread_create(&files[started].thread, NULL, export_result, &files[started])))
        started++;
    for (int index = 0; index < started; index++)
        pthread_join(files[index].thread, NULL);
    for (int index = 0; index < started; index++)
        SHEAF_CHECK(sheaf_outcome_raise(&files[index].outcome));
    return error ? sheaf_fail(SHEAF_FAILED, "cannot start a thread: %s", strerror(error)) : SHEAF_OK;
}

int64_t register_export_bytes(const register_cohort *cohort, int64_t pair, int threads)
{
    int64_t bytes = 0;
    for (int result = REGISTER_WARPED; result < REGISTER_RESULTS; result++)
        if (cohort->arrays[result][pair] && sheaf_job_request(cohort->job)->controls.export)
            bytes += sheaf_array_bytes(cohort->arrays[result][pair]) + sheaf_gzip_bytes(threads_of_file(threads));
    return bytes;
}

/* A file bears its pair's date, so one with any other is from another run. A pair that failed has none. */
sheaf_status register_export_pair(const register_cohort *cohort, int64_t pair, int threads)
{
    export_file files[REGISTER_RESULTS - REGISTER_WARPED];
    int count = 0;
    double date = 0;
    SHEAF_CHECK(sheaf_array_read(cohort->summary[REGISTER_DATE], (sheaf_box){1, {pair}, {1}}, &date, 1));
    for (int result = REGISTER_WARPED; result < REGISTER_RESULTS && !isnan(date); result++) {
        if (!cohort->arrays[result][pair])
            continue;
        files[count] = (export_file){cohort, pair, result, threads_of_file(threads), date};
        SHEAF_CHECK(name_file(cohort, pair, result, &files[count].name));
        count += !sheaf_has_date(files[count].name.text, date);
    }
    return export_results(files, count);
}

sheaf_status register_export_rest(void *state, sheaf_job *job)
{
    const register_cohort *cohort = state;
    const sheaf_range share = sheaf_job_share(job, cohort->count);
    for (int64_t pair = share.first; pair < share.first + share.count; pair++)
        SHEAF_CHECK(cohort->pairs[pair].fault ? SHEAF_OK : register_export_pair(cohort, pair, sheaf_job_threads(job)));
    return SHEAF_OK;
}
