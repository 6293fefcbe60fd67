/* A list of numbers in a text file, as people type it or a spreadsheet saves it: one to a line, all on one line, or as
 * a named column of a table. Titles above, empty rows and # comments are skipped. */
#pragma once

#include "src/status.h"

#include <stdint.h>

typedef struct {
    double *values; /* for the caller to free */
    int64_t count;
    char heading[64]; /* of their column, if it has one */
} sheaf_number_list;

/* In a table it takes the column whose heading holds one of `names`, which ends with NULL. */
sheaf_status sheaf_number_list_read(const char *file, const char *const *names, int64_t most, sheaf_number_list *list);
