/* --extend: a finished run goes on, to the very draws that a longer one would have had. */
#include "jobs/lgcp/fit.h"

#include <stdlib.h>
#include <xxhash.h>

sheaf_status lgcp_take_up_options(lgcp_fit *fit, sheaf_job *job)
{
    lgcp_options *options = &fit->options;
    const int64_t wanted = options->draws;
    if (sheaf_path_ends_with(options->extend, ".partial"))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is an unfinished run; finish it with --resume", options->extend);
    SHEAF_CHECK(sheaf_h5_file_open(options->extend, &fit->old));
    options->draws = 0;
    SHEAF_CHECK(sheaf_job_inherit(job, fit->old));
    if (wanted && wanted <= options->draws)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %lld draws already; --draws counts those too", options->extend,
                          (long long)options->draws);
    fit->inherited_iterations = options->warmup + options->draws;
    options->draws = wanted ? wanted : 2 * options->draws;
    return SHEAF_OK;
}

/* Of all that decides the draws, but for their number. */
static sheaf_words fingerprint(const lgcp_fit *fit)
{
    lgcp_options options = fit->options;
    const sheaf_option_group groups[] = {{lgcp_model_options, &options}, {lgcp_fit_options, &options}, {0}};
    uint64_t hash = lgcp_model_hash(&fit->model) ^ fit->seed;
    sheaf_words words;
    sheaf_path value;
    options.draws = 0;
    SHEAF_EACH_OPTION (group, option, groups)
        if (option->scope == SHEAF_DECIDES && option->type != SHEAF_PATH && sheaf_option_is_set(option, &options) &&
            sheaf_option_print(option, &options, value.text, sizeof value))
            hash = XXH3_64bits_withSeed(value.text, strlen(value.text),
                                        XXH3_64bits_withSeed(option->key, strlen(option->key), hash));
    snprintf(words.text, sizeof words.text, "%016llx", (unsigned long long)hash);
    return words;
}

static sheaf_status open_array(lgcp_fit *fit, int index)
{
    const sheaf_array *array = fit->chain_arrays[index];
    const int64_t added = fit->options.warmup + fit->options.draws - fit->inherited_iterations;
    sheaf_shape shape = array->shape;
    if (index == LGCP_FIELD_DRAWS)
        shape.size[1] = (fit->options.draws - added) / fit->options.field_draws;
    else if (index == LGCP_HISTORY || index > LGCP_SUMS)
        shape.size[1] -= added;
    SHEAF_CHECK(sheaf_dataset_open(fit->old, array->path, &fit->inherited[index]));
    if (!sheaf_shape_equal(fit->inherited[index]->shape, shape) || fit->inherited[index]->type != array->type)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is not as that run stored it", fit->inherited[index]->name.text);
    return SHEAF_OK;
}

sheaf_status lgcp_take_up_chains(lgcp_fit *fit, sheaf_job *job)
{
    const sheaf_words own = fingerprint(fit);
    sheaf_layout_text(sheaf_job_layout(job), "/state", "fingerprint", own.text);
    if (!fit->old)
        return SHEAF_OK;
    char *theirs = sheaf_h5_file_attribute(fit->old, "/state", "fingerprint");
    const bool same = theirs && strcmp(theirs, own.text) == 0;
    free(theirs);
    if (!same)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "%s had other data or options; --extend needs its files unchanged, and takes a new value only for --draws",
            fit->old->name.text);
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        SHEAF_CHECK(fit->chain_arrays[index] ? open_array(fit, index) : SHEAF_OK);
    return SHEAF_OK;
}
