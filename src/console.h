/* The log of the command line: answers on standard output, the rest on standard error, with progress as a bar on a
 * terminal and as sparse lines anywhere else. */
#pragma once

#include "src/log.h"

#include <stdbool.h>

typedef struct {
    bool quiet, terminal, bar_shown;
    double last_shown, interval;
} sheaf_console;

sheaf_log sheaf_console_log(sheaf_console *console, bool quiet);

/* Prints one line, even when quiet. */
void sheaf_console_print(sheaf_console *console, const char *label, const char *text);
