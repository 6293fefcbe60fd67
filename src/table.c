#include "src/table.h"

#include "src/numeric.h"
#include "src/text.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

enum { LEADING_ROWS = 50, MOST_COLUMNS = 16384 };

/* The last is a run of blanks, which only counts if no other does. */
static const char SEPARATORS[] = "\t;,| ";

sheaf_status sheaf_table_add_cell(sheaf_table *table, const char *text)
{
    SHEAF_CHECK(SHEAF_GROW(&table->cells, table->cell_count));
    char *cell = table->cells[table->cell_count++] = strdup(text);
    if (!cell)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    for (char *space = cell; (space = strstr(space, "\u00a0"));)
        space[0] = space[1] = ' ';
    const char *trimmed = sheaf_text_trim(cell, " \t\r\n\x1a");
    memmove(cell, trimmed, strlen(trimmed) + 1);
    return SHEAF_OK;
}

sheaf_status sheaf_table_end_row(sheaf_table *table, int line)
{
    const sheaf_row last = table->count ? table->rows[table->count - 1] : table->header;
    const int64_t first = last.first + last.count;
    while (table->cell_count > first && !*table->cells[table->cell_count - 1])
        free(table->cells[--table->cell_count]);
    if (table->cell_count - first > MOST_COLUMNS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d: the limit is %d columns", table->file.text, line,
                          MOST_COLUMNS);
    const sheaf_row row = {line, first, (int)(table->cell_count - first)};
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
    while (table->cell_count > 0)
        free(table->cells[--table->cell_count]);
    free(table->cells);
    free(table->rows);
    *table = (sheaf_table){table->file};
}

typedef struct {
    sheaf_table *table;
    bool spaced;
    int line;
    sheaf_status status;
} parsing;

static void take_cell(void *text, size_t size, void *user)
{
    parsing *state = user;
    if (state->status == SHEAF_OK && (size > 0 || !state->spaced))
        state->status = sheaf_table_add_cell(state->table, size ? text : "");
}

static void take_row(int ending, void *user)
{
    (void)ending;
    parsing *state = user;
    if (state->status == SHEAF_OK)
        state->status = sheaf_table_end_row(state->table, state->line);
}

/* Into rows alone, of which it stops after `most`. */
static sheaf_status parse(const char *text, char separator, int64_t most, sheaf_table *table)
{
    parsing state = {table, separator == ' '};
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL);
    csv_set_delim(&parser, (unsigned char)separator);
    for (bool continued = false; *text && table->count < most && state.status == SHEAF_OK;) {
        const size_t length = strcspn(text, state.spaced ? "\t\r\n" : "\r\n");
        const char ending = text[length];
        state.line += !continued;
        continued = ending == '\t';
        if (csv_parse(&parser, text, length, take_cell, take_row, &state) != length ||
            csv_parse(&parser, continued ? " " : "\n", 1, take_cell, take_row, &state) != 1)
            state.status = sheaf_fail(SHEAF_FAILED, "out of host memory");
        text += length + (strncmp(text + length, "\r\n", 2) == 0 ? 2 : ending != '\0');
    }
    const int64_t closed = table->count;
    const bool open_quote = parser.quoted && !*text;
    csv_fini(&parser, take_cell, take_row, &state);
    csv_free(&parser);
    if (open_quote && most == INT64_MAX)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s: a quotation mark after line %d is never closed", table->file.text,
                          closed ? table->rows[closed - 1].line : 0);
    return state.status;
}

static bool is_named(const char *cell, const char *name)
{
    cell += strspn(cell, "# ");
    if (strncasecmp(cell, name, strlen(name)) != 0)
        return false;
    cell += strlen(name);
    cell += strspn(cell, " ");
    return !*cell || *cell == '(' || *cell == '[';
}

static bool has_key(const sheaf_table *table, sheaf_row row, const char *const *keys)
{
    for (; *keys; keys++)
        for (int column = 0; column < row.count; column++)
            if (is_named(table->cells[row.first + column], *keys))
                return true;
    return false;
}

static int count_numbers(const sheaf_table *table, sheaf_row row)
{
    int numbers = 0;
    for (int column = 0; column < row.count; column++)
        numbers += sheaf_text_number(table->cells[row.first + column], &(double){0});
    return numbers;
}

/* A row that the table might start with. */
typedef struct {
    char separator;
    bool headed, above_numbers;
    int64_t row;
    int line, columns;
} opening;

/* A title may have a key among its words, but no numbers under them. */
static bool is_better_header(opening next, opening best)
{
    if (!best.headed || (next.above_numbers && !best.above_numbers && next.line > best.line))
        return true;
    return next.columns > best.columns && next.above_numbers >= best.above_numbers &&
           (next.separator != ' ' || best.columns < 2);
}

/* With no header, words in a row above the numbers make it a title only if it is narrower. */
static void consider(const sheaf_table *leading, char separator, const char *const *keys, opening *best)
{
    for (int64_t index = 0; index < leading->count; index++) {
        const sheaf_row *row = leading->rows + index;
        const int numbers = count_numbers(leading, *row);
        const bool above_numbers = numbers == 0 && index + 1 < leading->count && row[1].count > 1 &&
                                   count_numbers(leading, row[1]) > 0 && !has_key(leading, row[1], keys);
        const opening next = {separator, has_key(leading, *row, keys), above_numbers, index, row->line, row->count};
        if (next.headed ? is_better_header(next, *best)
                        : !best->headed && row->count > best->columns && numbers == row->count &&
                              (index == 0 || row[-1].count != row->count))
            *best = next;
        if (numbers == row->count)
            break;
    }
}

static sheaf_status find_opening(const char *text, const char *const *keys, sheaf_table *table, opening *best)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        SHEAF_CHECK(parse(text, *separator, LEADING_ROWS, table));
        consider(table, *separator, keys, best);
        sheaf_table_release(table);
    }
    if (best->columns == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has no header with a column named \"%s\"", table->file.text, keys[0]);
    return SHEAF_OK;
}

static sheaf_status number_columns(sheaf_table *table, int count)
{
    table->header = (sheaf_row){0, table->cell_count, count};
    for (int column = 1; column <= count; column++) {
        char name[16];
        snprintf(name, sizeof name, "%d", column);
        SHEAF_CHECK(sheaf_table_add_cell(table, name));
    }
    return SHEAF_OK;
}

/* R's write.table numbers the rows, and gives that column no heading. */
static void drop_row_numbers(sheaf_table *table)
{
    double last = 0, number = 0;
    for (const sheaf_row *row = table->rows; row < table->rows + table->count; row++, last = number)
        if (row->count != table->header.count + 1 || !sheaf_text_number(table->cells[row->first], &number) ||
            number <= last || number != floor(number))
            return;
    for (sheaf_row *row = table->rows; row < table->rows + table->count; row++)
        row->first++, row->count--;
}

static bool may_mark_thousands(const char *cell)
{
    const char *comma = strchr(cell, ','), *digits = strpbrk(cell, "0123456789");
    return comma && digits && digits < comma && comma - digits <= 3 && *digits != '0' && strlen(comma) == 4;
}

static sheaf_status check_rows(sheaf_table *table)
{
    for (const sheaf_row *row = table->rows; row < table->rows + table->count; row++) {
        if (row->count > table->header.count)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d has %d cells, and the table %d columns", table->file.text,
                              row->line, row->count, table->header.count);
        for (char **cell = table->cells + row->first; cell < table->cells + row->first + row->count; cell++) {
            if (!table->pointed_line && strchr(*cell, '.') && sheaf_text_number(*cell, &(double){0}))
                table->pointed_line = row->line;
            if (!table->decimal_commas && strchr(*cell, ',') && !may_mark_thousands(*cell))
                table->decimal_commas = sheaf_text_number(*cell, &(double){0});
        }
    }
    return SHEAF_OK;
}

static sheaf_status read_rows(const char *text, const char *const *keys, sheaf_table *table)
{
    opening start = {0};
    SHEAF_CHECK(sheaf_text_check_utf8(table->file.text, text));
    SHEAF_CHECK(find_opening(text, keys, table, &start));
    SHEAF_CHECK(parse(text, start.separator, INT64_MAX, table));
    table->headed = start.headed;
    table->header = table->rows[start.row];
    table->count -= start.row + start.headed;
    memmove(table->rows, table->rows + start.row + start.headed, (size_t)table->count * sizeof *table->rows);
    SHEAF_CHECK(start.headed ? SHEAF_OK : number_columns(table, start.columns));
    if (start.headed && start.separator != ',')
        drop_row_numbers(table);
    table->decimal_commas = start.separator == ';';
    return check_rows(table);
}

sheaf_status sheaf_table_read(const char *file, const char *text, const char *const *keys, sheaf_table *table)
{
    sheaf_status status = SHEAF_OK;
    char *own = NULL;
    *table = (sheaf_table){0};
    SHEAF_TRY(sheaf_path_format(&table->file, "%s", file));
    SHEAF_TRY(text ? SHEAF_OK : sheaf_text_read(file, SHEAF_LARGEST_TABLE, &own));
    status = read_rows(text ? text : own, keys, table);
done:
    free(own);
    return status;
}

sheaf_status sheaf_table_find(const sheaf_table *table, const char *const *names, int *column)
{
    for (*column = -1; *names && *column < 0; names++) {
        int exact = 0, alike = 0;
        for (int index = 0; index < table->header.count; index++) {
            const bool same = strcasecmp(sheaf_table_name(table, index), *names) == 0,
                       named = is_named(sheaf_table_name(table, index), *names);
            *column = same || (named && !exact) ? index : *column;
            exact += same, alike += named;
        }
        if ((exact ? exact : alike) > 1)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has two columns named \"%s\"", table->file.text, *names);
    }
    return SHEAF_OK;
}

const char *sheaf_table_name(const sheaf_table *table, int column)
{
    return table->cells[table->header.first + column];
}

const char *sheaf_table_cell(const sheaf_table *table, int64_t row, int column)
{
    return column >= 0 && column < table->rows[row].count ? table->cells[table->rows[row].first + column] : "";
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
