/* Tables as people type them or a spreadsheet saves them: with tabs, semicolons, commas, bars or spaces between the
 * cells, and perhaps with quotes, decimal commas, empty rows, or a title above the header. */
#pragma once

#include "src/names.h"
#include "src/path.h"

#include <stdint.h>

#define SHEAF_LARGEST_TABLE ((int64_t)1 << 29)

typedef struct {
    int line;      /* in the file */
    int64_t first; /* of its cells */
    int count;     /* up to the last that is not empty */
    int given;     /* with the empty ones after that */
} sheaf_row;

typedef struct {
    sheaf_path file;
    bool headed; /* or else the columns are named 1, 2 and so on */
    sheaf_row header, *rows;
    int64_t count;

    char *text;
    size_t text_size, text_room;
    int64_t *cells, cell_count; /* where each starts in the text */
    char separator;
    int pointed_line;    /* the first with a number that has a decimal point, or 0 */
    bool decimal_commas; /* some cell, or the separator, shows that a comma does not mark thousands */
} sheaf_table;

/* The header is among the first rows, and has a column with one of the names in `keys`, which ends with NULL.
 * A table with no such row must be all numbers. `text` may be NULL, or else is what the file holds. */
sheaf_status sheaf_table_read(const char *file, const char *text, const char *const *keys, sheaf_table *table);
void sheaf_table_release(sheaf_table *table);

/* For a table from elsewhere: adds a cell to the open row, or ends that. The first row is the header. */
sheaf_status sheaf_table_add_cell(sheaf_table *table, const char *text);
sheaf_status sheaf_table_end_row(sheaf_table *table, int line);

/* The column of the first of `names` that it has, or -1. Letter case does not count, nor does a unit in brackets unless
 * two columns differ only so. */
sheaf_status sheaf_table_find(const sheaf_table *table, const char *const *names, int *column);
sheaf_status sheaf_table_find_named(const sheaf_table *table, const char *name, int *column);
const char *sheaf_table_name(const sheaf_table *table, int column);
bool sheaf_heading_is(const char *cell, const char *name);

/* Whether it is "Total" or its like, with which a spreadsheet's last row may begin. */
bool sheaf_table_names_sum(const char *cell);

/* Without padding; empty where the row is short, or the column is -1. */
const char *sheaf_table_cell(const sheaf_table *table, int64_t row, int column);
const char *sheaf_row_cell(const sheaf_table *table, const sheaf_row *row, int column);
/* The same, but also empty for NA and its like. */
const char *sheaf_table_value(const sheaf_table *table, int64_t row, int column);
/* A value that names something. "7.0" is "7", as programs write whole numbers in a column with gaps. */
sheaf_path sheaf_table_label(const sheaf_table *table, int64_t row, int column);
sheaf_status sheaf_table_number(const sheaf_table *table, int64_t row, int column, double *value);
/* A file's name, from the table's folder, as a copy in `texts`. An empty cell leaves `*file` as it is. */
sheaf_status sheaf_table_path(const sheaf_table *table, int64_t row, int column, sheaf_names *texts, const char **file);

/* SHEAF_BAD_INPUT, with a message that goes on from "FILE, line N". */
#define sheaf_fail_in_row(table, row, format, ...)                                                                     \
    sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d" format, (table)->file.text, (table)->rows[row].line, ##__VA_ARGS__)
