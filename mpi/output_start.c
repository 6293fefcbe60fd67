/* Decides, from what is on disk and what was asked, whether a run starts afresh, continues, or has nothing to do. */
#include "mpi/output.h"
#include "src/raw.h"

#include <stdlib.h>

static bool has_line(const char *text, const char *line, size_t length)
{
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n')
        if (strcspn(text, "\n") == length && strncmp(text, line, length) == 0)
            return true;
    return false;
}

/* Adds to the message the first line of `text` that `other` lacks. */
static void add_difference(const char *lead, const char *text, const char *other)
{
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n')
        if (!has_line(other, text, strcspn(text, "\n"))) {
            sheaf_set_message("%s; %s \"%.*s\"", sheaf_message(), lead, (int)strcspn(text, "\n"), text);
            return;
        }
}

static sheaf_status check_same_job(const sheaf_output *output, const sheaf_h5_file *store, bool *ours)
{
    sheaf_status status = SHEAF_OK;
    char *format = sheaf_h5_file_attribute(store, "/", "sheaf_format");
    char *identity = sheaf_h5_file_attribute(store, "/status", "identity");
    const bool newer = format && strtol(format, NULL, 10) > SHEAF_FORMAT;
    *ours = format && identity && !newer;
    if (newer) {
        status = sheaf_fail(SHEAF_BAD_INPUT, "%s has format %s, from a newer sheaf", store->name.text, format);
    } else if (!format || !identity) {
        status = sheaf_fail(SHEAF_BAD_INPUT, "%s was not written by sheaf", store->name.text);
    } else if (strcmp(identity, output->identity) != 0) {
        status = sheaf_fail(SHEAF_BAD_INPUT, "%s is from another job", store->name.text);
        add_difference("it had", identity, output->identity);
        add_difference("this has", output->identity, identity);
    }
    free(format);
    free(identity);
    return status;
}

/* Whether every phase that leaves something in the output has no unit in `state`. */
static bool none_are(const sheaf_output *output, sheaf_unit_state state)
{
    for (const sheaf_ledger *ledger = output->ledgers; ledger < output->ledgers + output->phases; ledger++)
        if (ledger->phase.results[0].array->place != SHEAF_IN_SCRATCH && sheaf_ledger_count(ledger, state) > 0)
            return false;
    return true;
}

/* Checks that what the ledgers call done is still there. */
static sheaf_status check_volume(const sheaf_output *output, bool published)
{
    const char *name = output->controls->output;
    sheaf_path slice;
    if (output->volume->ops->publish) {
        /* A crash can fall between the renaming of the stack and that of the store. */
        const bool renamed = (published || none_are(output, SHEAF_UNIT_PENDING)) && sheaf_path_exists(name);
        if (!renamed && (published || !sheaf_path_exists(output->volume->working.text)))
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is gone", published ? name : output->volume->working.text);
        return SHEAF_OK;
    }
    for (sheaf_ledger *ledger = output->ledgers; ledger < output->ledgers + output->phases; ledger++)
        for (int64_t item = 0; ledger->phase.results[0].array->sink == output->volume && item < ledger->phase.items;
             item++) {
            SHEAF_CHECK(sheaf_slice_name(output->volume, item, "", &slice));
            if (!sheaf_path_exists(slice.text))
                ledger->states[item / ledger->phase.grain] = SHEAF_UNIT_PENDING;
        }
    return SHEAF_OK;
}

/* `*ours` is whether the file is an output that this version could have made. */
static sheaf_status take_up(sheaf_output *output, bool published, bool *ours)
{
    sheaf_status status = SHEAF_OK;
    sheaf_h5_file *store = NULL;
    SHEAF_TRY(sheaf_h5_file_open(published ? output->store_name.text : output->store_partial.text, &store));
    SHEAF_TRY(check_same_job(output, store, ours));
    for (int index = 0; index < output->phases; index++)
        SHEAF_TRY(sheaf_ledger_read(&output->ledgers[index], store, published));
    if (output->volume)
        SHEAF_TRY(check_volume(output, published));
    const bool finished = published && none_are(output, SHEAF_UNIT_PENDING) && none_are(output, SHEAF_UNIT_FAILED);
    output->start = finished ? SHEAF_FINISHED : SHEAF_CONTINUED;
done:
    sheaf_h5_file_close(store);
    return status;
}

static sheaf_status check_nothing_there(const sheaf_output *output)
{
    sheaf_path first = {""};
    if (sheaf_path_exists(output->store_partial.text))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is an unfinished run; --resume continues it, --overwrite starts afresh",
                          output->store_partial.text);
    if (output->volume && output->volume->ops == &sheaf_folder_sink)
        SHEAF_CHECK(sheaf_slices_find(output->volume, false, &first));
    else
        SHEAF_CHECK(sheaf_path_format(&first, "%s", output->controls->output));
    if (sheaf_path_exists(first.text) || sheaf_path_exists(output->store_name.text))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s exists; --overwrite replaces it",
                          sheaf_path_exists(first.text) ? first.text : output->store_name.text);
    return SHEAF_OK;
}

sheaf_status sheaf_output_inspect(sheaf_output *output)
{
    const sheaf_controls *controls = output->controls;
    const bool partial = sheaf_path_exists(output->store_partial.text);
    output->start = SHEAF_FRESH;
    if (controls->resume && (partial || sheaf_path_exists(output->store_name.text))) {
        bool ours = false;
        if (take_up(output, !partial, &ours) == SHEAF_OK)
            return SHEAF_OK;
        if (!controls->overwrite || !ours)
            return sheaf_fail(SHEAF_BAD_INPUT, "cannot resume: %s. --overwrite%s starts afresh", sheaf_message(),
                              ours ? "" : " without --resume");
        sheaf_say(output->log, SHEAF_WARNING, "starting afresh: %s", sheaf_message());
        for (sheaf_ledger *ledger = output->ledgers; ledger < output->ledgers + output->phases; ledger++)
            memset(ledger->states, SHEAF_UNIT_PENDING, (size_t)sheaf_phase_units(&ledger->phase));
    }
    output->replaces = check_nothing_there(output) != SHEAF_OK;
    if (output->replaces && !controls->overwrite)
        return SHEAF_BAD_INPUT;
    if (output->volume && output->volume->ops == &sheaf_folder_sink)
        SHEAF_CHECK(sheaf_slices_find(output->volume, false, &(sheaf_path){""}));
    /* An unfinished run gives its space back first. */
    return partial ? SHEAF_OK : sheaf_space_check(output->store_name.text, sheaf_output_bytes(output, false));
}
