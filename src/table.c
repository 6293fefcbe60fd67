#include "src/table.h"

#include "src/numeric.h"
#include "src/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 16384, MOST_ROWS = 1 << 24, MOST_CELLS = 1 << 26 };

static const char NO_BREAK_SPACE[] = "\u00a0";

static bool is_padding(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n' || letter == '\x1a';
}

static sheaf_status make_room(sheaf_table *table, size_t bytes)
{
    if (table->cell_count == MOST_CELLS || table->count == MOST_ROWS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is too large: the limits are 2^24 rows and 2^26 cells",
                          table->file.text);
    if (table->text_size + bytes > table->text_room) {
        SHEAF_CHECK(SHEAF_RESIZE(&table->text, 2 * (table->text_size + bytes)));
        table->text_room = 2 * (table->text_size + bytes);
    }
    return SHEAF_GROW(&table->cells, table->cell_count);
}

sheaf_status sheaf_table_add_cell(sheaf_table *table, const char *text)
{
    const size_t length = strlen(text);
    SHEAF_CHECK(make_room(table, length + 1));
    char *cell = memcpy(table->text + table->text_size, text, length + 1), *end = cell + length;
    for (char *space = cell; (space = strchr(space, NO_BREAK_SPACE[0])); space++)
        if (space[1] == NO_BREAK_SPACE[1])
            space[0] = space[1] = ' ';
    while (end > cell && is_padding(end[-1]))
        *--end = '\0';
    while (is_padding(*cell))
        cell++;
    table->cells[table->cell_count++] = cell - table->text;
    table->text_size += length + 1;
    return SHEAF_OK;
}

sheaf_status sheaf_table_end_row(sheaf_table *table, int line)
{
    const sheaf_row last = table->count ? table->rows[table->count - 1] : table->header;
    sheaf_row row = {line, last.first + last.count};
    row.given = (int)sheaf_min(table->cell_count - row.first, INT_MAX);
    while (table->cell_count > row.first && !table->text[table->cells[table->cell_count - 1]])
        table->cell_count--;
    if (table->cell_count - row.first > MOST_COLUMNS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d: the limit is %d columns", table->file.text, line,
                          MOST_COLUMNS);
    row.count = (int)(table->cell_count - row.first);
    if (table->headed && table->header.count == 0) {
        table->header = row;
    } else if (row.count > 0) {
        SHEAF_CHECK(SHEAF_GROW(&table->rows, table->count));
        table->rows[table->count++] = row;
    }
    return SHEAF_OK;
}

void sheaf_table_release(sheaf_table *table)
{
    free(table->text);
    free(table->cells);
    free(table->rows);
    *table = (sheaf_table){table->file};
}

bool sheaf_heading_is(const char *cell, const char *name)
{
    cell += strspn(cell, "# ");
    if (strncasecmp(cell, name, strlen(name)) != 0)
        return false;
    cell += strlen(name);
    cell += strspn(cell, " ");
    return !*cell || *cell == '(' || *cell == '[';
}

bool sheaf_table_names_sum(const char *cell)
{
    static const char *const sums[] = {"total", "totals", "grand total", "sum", "mean", "average", NULL};
    return sheaf_text_is_among(cell, sums);
}

sheaf_status sheaf_table_find(const sheaf_table *table, const char *const *names, int *column)
{
    for (*column = -1; *names && *column < 0; names++) {
        int exact = 0, alike = 0;
        for (int index = 0; index < table->header.count; index++) {
            const bool same = strcasecmp(sheaf_table_name(table, index), *names) == 0,
                       named = sheaf_heading_is(sheaf_table_name(table, index), *names);
            *column = same || (named && !exact) ? index : *column;
            exact += same, alike += named;
        }
        if ((exact ? exact : alike) > 1)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has two columns named \"%s\"", table->file.text, *names);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_table_find_named(const sheaf_table *table, const char *name, int *column)
{
    return sheaf_table_find(table, (const char *[]){name, NULL}, column);
}

const char *sheaf_row_cell(const sheaf_table *table, const sheaf_row *row, int column)
{
    return column >= 0 && column < row->count ? table->text + table->cells[row->first + column] : "";
}

const char *sheaf_table_name(const sheaf_table *table, int column)
{
    return sheaf_row_cell(table, &table->header, column);
}

const char *sheaf_table_cell(const sheaf_table *table, int64_t row, int column)
{
    return sheaf_row_cell(table, &table->rows[row], column);
}

const char *sheaf_table_value(const sheaf_table *table, int64_t row, int column)
{
    static const char *const missing[] = {"NA", "<NA>", "N/A", "#N/A", "NaN", "null", ".", "-", "?", NULL};
    const char *cell = sheaf_table_cell(table, row, column);
    return sheaf_text_is_among(cell, missing) ? "" : cell;
}

sheaf_path sheaf_table_label(const sheaf_table *table, int64_t row, int column)
{
    sheaf_path label;
    snprintf(label.text, sizeof label.text, "%s", sheaf_table_value(table, row, column));
    char *point = label.text + strspn(label.text, "0123456789");
    if (point > label.text && *point == '.' && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    return label;
}

sheaf_status sheaf_table_path(const sheaf_table *table, int64_t row, int column, sheaf_names *texts, const char **file)
{
    const sheaf_path folder = sheaf_path_folder(table->file.text);
    const char *cell = sheaf_table_value(table, row, column);
    const bool as_given = cell[0] == '/' || strcmp(folder.text, ".") == 0;
    sheaf_path path;
    SHEAF_CHECK(sheaf_path_format(&path, "%s%s%s", as_given ? "" : folder.text, as_given ? "" : "/", cell));
    return *cell ? sheaf_names_keep(texts, path.text, file) : SHEAF_OK;
}

sheaf_status sheaf_table_number(const sheaf_table *table, int64_t row, int column, double *value)
{
    const char *cell = sheaf_table_cell(table, row, column);
    const bool numeric = sheaf_text_number(cell, value);
    if (numeric && (!strchr(cell, ',') || (table->decimal_commas && !table->pointed_line)))
        return SHEAF_OK;
    sheaf_set_message("%s, line %d, column \"%s\"", table->file.text, table->rows[row].line,
                      sheaf_table_name(table, column));
    if (numeric && table->pointed_line)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s: \"%s\" has a comma, and line %d a decimal point; use one mark, and none for thousands",
                          sheaf_message(), cell, table->pointed_line);
    if (numeric)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "%s: the comma of \"%s\" could mark decimals or thousands; use a point, and none for thousands",
            sheaf_message(), cell);
    return sheaf_fail(SHEAF_BAD_INPUT, *cell ? "%s: \"%.60s\" is not a number" : "%s is empty%s", sheaf_message(),
                      cell);
}
