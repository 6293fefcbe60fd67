#include "jobs/info.h"

#include "kernels/device/device.h"
#include "mpi/launch.h"
#include "mpi/ledger.h"
#include "src/dataset.h"
#include "src/machine.h"
#include "src/words.h"

#include <stdlib.h>

enum { VALUES_AT_ONCE = 1 << 21, MOST_PHASES = 16 };

const sheaf_option sheaf_info_options[] = {
    {"reference", SHEAF_PATH, offsetof(sheaf_info_settings, reference), "FILE",
     "Print only the relative L2 difference of the file's /data, or of the dataset named, from this one's",
     .scope = SHEAF_PASSING},
    {0},
};

static sheaf_status describe_build(const sheaf_log *log)
{
    char libraries[256];
    sheaf_launch_libraries(libraries, sizeof libraries);
    sheaf_say(log, SHEAF_ANSWER, "sheaf %s, built %s %s", SHEAF_VERSION, sheaf_cuda_version() ? "with" : "for",
              sheaf_cuda_version() ? sheaf_cuda_version() : "the CPU only");
    sheaf_say(log, SHEAF_ANSWER, "libraries: %s", libraries);
    sheaf_say(log, SHEAF_ANSWER, "host: %d cores, %s of memory available", sheaf_host_cores(),
              sheaf_bytes_words(sheaf_host_memory()).text);
    const int cards = sheaf_card_count();
    if (cards == 0)
        sheaf_say(log, SHEAF_ANSWER, "no GPU: %s", sheaf_message());
    for (int ordinal = 0; ordinal < cards; ordinal++) {
        sheaf_card card;
        SHEAF_CHECK(sheaf_card_describe(ordinal, &card));
        sheaf_say(log, SHEAF_ANSWER, "GPU %d: %s, %s of %s free", ordinal, card.name,
                  sheaf_bytes_words(card.free_bytes).text, sheaf_bytes_words(card.total_bytes).text);
    }
    return SHEAF_OK;
}

typedef struct {
    const sheaf_log *log;
    const char *within;
    sheaf_words phases[MOST_PHASES];
    int phase_count, listed;
} listing;

static bool list_dataset(void *user, const char *path, const char *what)
{
    listing *list = user;
    if (strncmp(path, list->within, strlen(list->within)) != 0)
        return true;
    list->listed++;
    if (strncmp(path, "/status/", strlen("/status/")) != 0)
        sheaf_say(list->log, SHEAF_ANSWER, "%s: %s", path, what);
    else if (sheaf_path_ends_with(path, "/state") && list->phase_count < MOST_PHASES)
        snprintf(list->phases[list->phase_count++].text, sizeof(sheaf_words), "%s", path);
    return true;
}

static sheaf_status describe_phase(const sheaf_h5_file *file, const char *path, const sheaf_log *log)
{
    sheaf_status status = SHEAF_OK;
    sheaf_dataset *dataset = NULL;
    uint8_t *states = NULL;
    long long counts[UINT8_MAX + 1] = {0};
    SHEAF_TRY(sheaf_dataset_open(file, path, &dataset));
    SHEAF_TRY(SHEAF_NEW(&states, sheaf_shape_elements(dataset->shape)));
    SHEAF_TRY(sheaf_dataset_read_as(dataset, sheaf_box_whole(dataset->shape), SHEAF_UINT8, states));
    for (int64_t unit = 0; unit < sheaf_shape_elements(dataset->shape); unit++)
        counts[states[unit]]++;
    sheaf_say(log, SHEAF_ANSWER, "%s: %lld done, %lld failed, %lld pending", sheaf_path_folder(path).text,
              counts[SHEAF_UNIT_DONE], counts[SHEAF_UNIT_FAILED], counts[SHEAF_UNIT_PENDING]);
done:
    free(states);
    sheaf_dataset_close(dataset);
    return status;
}

static sheaf_status describe_images(const char *name, const sheaf_log *log)
{
    sheaf_dataset *images = NULL;
    const sheaf_status status = sheaf_dataset_open_images(name, &images);
    if (status == SHEAF_OK)
        sheaf_say(log, SHEAF_ANSWER, "%s: %s, %s, from %s to %s", name, sheaf_shape_words(images->shape).text,
                  sheaf_type_name(images->type), sheaf_path_base(images->sources[0]),
                  sheaf_path_base(images->sources[images->source_count - 1]));
    sheaf_dataset_close(images);
    return status;
}

static sheaf_status describe_file(const char *text, const sheaf_log *log)
{
    sheaf_status status = SHEAF_OK;
    sheaf_source source;
    sheaf_h5_file *file = NULL;
    char *version = NULL, *settings = NULL;
    if (sheaf_names_images(text))
        return describe_images(text, log);
    SHEAF_TRY(sheaf_source_parse(text, &source));
    SHEAF_TRY(sheaf_h5_file_open(source.file.text, &file));
    listing list = {.log = log, .within = source.path ? source.path : ""};
    sheaf_h5_file_list(file, list_dataset, &list);
    if (source.path && list.listed == 0)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s has no dataset at or under %s", source.file.text, source.path));
    for (int index = 0; index < list.phase_count; index++)
        SHEAF_TRY(describe_phase(file, list.phases[index].text, log));
    version = sheaf_h5_file_attribute(file, "/", "sheaf_version");
    settings = sheaf_h5_file_attribute(file, "/", "settings");
    if (version && settings && !source.path)
        sheaf_say(log, SHEAF_ANSWER, "\nmade by sheaf %s, with these settings:\n%.*s", version,
                  (int)strlen(settings) - 1, settings);
done:
    free(version);
    free(settings);
    sheaf_h5_file_close(file);
    return status;
}

static sheaf_status open_data(const char *text, sheaf_dataset **dataset)
{
    sheaf_status status = SHEAF_OK;
    sheaf_source source;
    sheaf_h5_file *file = NULL;
    SHEAF_TRY(sheaf_source_parse(text, &source));
    SHEAF_TRY(sheaf_h5_file_open(source.file.text, &file));
    SHEAF_TRY(sheaf_dataset_open(file, source.path ? source.path : "/data", dataset));
done:
    sheaf_h5_file_close(file);
    return status;
}

static sheaf_status compare(const char *text, const char *reference_text, const sheaf_log *log)
{
    sheaf_status status = SHEAF_OK;
    sheaf_dataset *data = NULL, *reference = NULL;
    double *values = NULL, difference = 0, total = 0;
    SHEAF_TRY(open_data(text, &data));
    SHEAF_TRY(open_data(reference_text, &reference));
    if (!sheaf_shape_equal(data->shape, reference->shape) || data->shape.rank == 0)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is %s and %s is %s; arrays of one shape are wanted", data->name.text,
                             sheaf_shape_words(data->shape).text, reference->name.text,
                             sheaf_shape_words(reference->shape).text));
    SHEAF_TRY(SHEAF_NEW(&values, 2 * VALUES_AT_ONCE));
    double *truth = values + VALUES_AT_ONCE;
    const sheaf_cut parts = sheaf_box_cut(sheaf_box_whole(data->shape), VALUES_AT_ONCE);
    for (int64_t number = 0; number < parts.count; number++) {
        const sheaf_box part = sheaf_cut_part(&parts, number);
        const int64_t count = sheaf_box_elements(part);
        SHEAF_TRY(sheaf_dataset_read_as(data, part, SHEAF_FLOAT64, values));
        SHEAF_TRY(sheaf_dataset_read_as(reference, part, SHEAF_FLOAT64, truth));
        for (int64_t index = 0; index < count; index++) {
            difference += (values[index] - truth[index]) * (values[index] - truth[index]);
            total += truth[index] * truth[index];
        }
    }
    sheaf_say(log, SHEAF_ANSWER, "%.3g", difference == 0 ? 0 : fabs(sqrt(difference / total)));
done:
    free(values);
    sheaf_dataset_close(data);
    sheaf_dataset_close(reference);
    return status;
}

sheaf_status sheaf_info(const char *source, const sheaf_info_settings *settings, const sheaf_log *log)
{
    if (settings->reference && !source)
        return sheaf_fail(SHEAF_BAD_INPUT, "--reference needs a file to compare with it");
    return settings->reference ? compare(source, settings->reference, log)
           : source            ? describe_file(source, log)
                               : describe_build(log);
}
