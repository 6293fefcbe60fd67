/* Options as the text that an output stores. Each result is from malloc. */
#pragma once

#include "src/names.h"
#include "src/options.h"

/* A YAML job file that repeats the run from any folder. */
sheaf_status sheaf_settings_text(const char *command, char *const *inputs, int input_count,
                                 const sheaf_option_group *groups, char **text);

/* Writes a line for each option that decides the result. Those at their fallback are left out, so that adding an
 * option to a command does not keep it from resuming older runs. So are paths: a file may move. */
void sheaf_settings_identify(const sheaf_option_group *groups, FILE *stream);

/* What was read of stored settings. */
typedef struct {
    const char **inputs;
    int input_count;
    sheaf_names texts; /* that those and the options point to */
} sheaf_settings;

/* Gives each option that decides the result, and is neither set nor `given` its fallback, the value that it has in
 * `text`. */
sheaf_status sheaf_settings_inherit(const char *text, const sheaf_option_group *groups, const sheaf_names *given,
                                    sheaf_settings *settings);
void sheaf_settings_release(sheaf_settings *settings);
