/* The rows of a text file, as vertices or edges. Threads take the parts of a round side by side; then the ids and
 * categories that were new are added in the file's order. */
#include "jobs/match/readers.h"

#include <stdlib.h>

typedef struct {
    const match_reading *reading;
    const match_rows *rows;
    match_graph *graph;
    match_selection selection;
    int ids;      /* in a row */
    int cells;    /* that a row must have */
    int64_t room; /* in rows */
} row_reader;

/* A pass over one part. */
typedef struct {
    const sheaf_table *table;
    int64_t first; /* its rows' place among all */
    bool adding;   /* the second pass */
    bool has_news; /* for that */
    sheaf_outcome outcome;
} row_pass;

static sheaf_status refuse_id(const row_reader *reader, const sheaf_table *table, int64_t row, const char *id, int side)
{
    const match_part *vertices = &reader->graph->parts[SHEAF_VERTICES];
    const match_rows *rows = reader->rows;
    const char *role = rows->part == SHEAF_EDGES ? match_side_names[side] : "id";
    sheaf_set_message("%s, line %d: the %s", table->file.text, table->rows[row].line, role);
    if (!*id || strlen(id) > MATCH_LONGEST_ID)
        return sheaf_fail(SHEAF_BAD_INPUT, *id ? "%s has more than %d bytes" : "%s is empty", sheaf_message(),
                          MATCH_LONGEST_ID);
    sheaf_set_message("%s \"%s\"", sheaf_message(), id);
    if (rows->part == SHEAF_VERTICES)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          rows->naming == MATCH_NEW_IDS
                              ? "%s is that of an earlier row; --id-column names the column of ids"
                              : "%s is out of order; HIVE's ids are 0, 1, 2 and on",
                          sheaf_message());
    if (rows->naming == MATCH_KNOWN_IDS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is not among the ids of %s, which begin with \"%s\"", sheaf_message(),
                          vertices->file, reader->graph->ids.items[0]);
    return sheaf_fail(SHEAF_BAD_INPUT,
                      rows->naming == MATCH_NEW_NUMBERS ? "%s is not a vertex's number"
                                                        : "%s is not among the vertices, which are %d to %lld",
                      sheaf_message(), rows->first_number, (long long)vertices->count + rows->first_number - 1);
}

/* -1 for what is not one. */
static int32_t number_of(const row_reader *reader, const char *id, int64_t end)
{
    double number = 0;
    if (!sheaf_text_number(id, &number) || number != floor(number))
        return -1;
    number -= reader->rows->first_number;
    return number >= 0 && number < (double)end ? (int32_t)number : -1;
}

static sheaf_status take_id(const row_reader *reader, row_pass *pass, int64_t row, int side)
{
    match_graph *graph = reader->graph;
    const match_rows *rows = reader->rows;
    const char *id = sheaf_table_cell(pass->table, row, rows->id_columns[side]);
    sheaf_path label;
    if (strstr(id, ".0") && *(label = sheaf_table_label(pass->table, row, rows->id_columns[side])).text)
        id = label.text;
    const bool is_edge = rows->part == SHEAF_EDGES, numbered = rows->naming >= MATCH_KNOWN_NUMBERS;
    const int64_t end = is_edge && rows->naming == MATCH_KNOWN_NUMBERS ? graph->parts[SHEAF_VERTICES].count : INT32_MAX;
    int32_t vertex = numbered ? number_of(reader, id, end) : sheaf_names_find(&graph->ids, id);
    if (vertex < 0 && rows->naming == MATCH_NEW_IDS && *id && strlen(id) <= MATCH_LONGEST_ID) {
        pass->has_news = true;
        if (!pass->adding)
            return SHEAF_OK;
        SHEAF_CHECK(sheaf_names_add(&graph->ids, id, &vertex));
    }
    if (is_edge)
        graph->ends[side][pass->first + row] = vertex;
    return (is_edge ? vertex >= 0 : vertex == pass->first + row) ? SHEAF_OK
                                                                 : refuse_id(reader, pass->table, row, id, side);
}

/* 1 and 1.0 are one category. */
static sheaf_status take_category(const row_reader *reader, row_pass *pass, const char *cell, double *code)
{
    double number = 0;
    const sheaf_words plain =
        sheaf_text_number(cell, &number) && strchr(cell, '.') ? sheaf_real_words(number) : (sheaf_words){""};
    const char *name = *plain.text ? plain.text : cell;
    *code = sheaf_names_find(&reader->graph->categories, name);
    pass->has_news |= *code < 0;
    return *code < 0 && pass->adding ? match_add_category(reader->graph, reader->rows->part, name, code) : SHEAF_OK;
}

static bool is_wildcard(const sheaf_table *table, int64_t row, int column, bool categorical)
{
    const char *cell = sheaf_table_cell(table, row, column);
    return !*cell || strcmp(cell, "*") == 0 ||
           (!categorical && !*sheaf_table_value(table, row, column) && strcasecmp(cell, "NaN") != 0);
}

static sheaf_status take_value(const row_reader *reader, row_pass *pass, int64_t row, int column)
{
    const match_part *part = &reader->graph->parts[reader->rows->part];
    const int origin = reader->selection.origins[column];
    const bool categorical = reader->selection.categorical[column];
    double *value = &part->values[(pass->first + row) * reader->selection.count + column];
    if (reader->reading->is_pattern && is_wildcard(pass->table, row, origin, categorical)) {
        *value = NAN;
        return SHEAF_OK;
    }
    if (categorical)
        return take_category(reader, pass, sheaf_table_cell(pass->table, row, origin), value);
    if (pass->adding || sheaf_table_number(pass->table, row, origin, value) == SHEAF_OK)
        return SHEAF_OK;
    const char *cell = sheaf_table_value(pass->table, row, origin);
    char *end = NULL;
    (void)strtod(cell, &end);
    *value = NAN;
    if (reader->selection.spare[column])
        return SHEAF_OK;
    if (!part->named || !*cell || end > cell)
        return SHEAF_BAD_INPUT;
    return sheaf_fail(SHEAF_BAD_INPUT,
                      "%s; --categorical %s takes it as categories, and --%s-features chooses the columns",
                      sheaf_message(), part->columns.items[column], match_part_names[reader->rows->part]);
}

static bool repeats_header(const row_reader *reader, const sheaf_table *table, int64_t row)
{
    bool same = table->headed && reader->ids == SHEAF_SIDES;
    for (const int *column = reader->rows->id_columns; same && column < reader->rows->id_columns + SHEAF_SIDES;
         column++)
        same = strcmp(sheaf_table_cell(table, row, *column), sheaf_table_name(table, *column)) == 0;
    return same;
}

static sheaf_status take_rows(const row_reader *reader, row_pass *pass)
{
    const sheaf_table *table = pass->table;
    for (int64_t row = 0; row < table->count; row++) {
        if (table->rows[row].given < reader->cells)
            return sheaf_fail_in_row(table, row, " has %d cell%s, and the table %d columns", table->rows[row].given,
                                     sheaf_plural(table->rows[row].given), table->header.count);
        if (repeats_header(reader, table, row))
            return sheaf_fail_in_row(table, row, " repeats the header");
        for (int side = 0; side < reader->ids; side++)
            SHEAF_CHECK(take_id(reader, pass, row, side));
        for (int column = 0; column < reader->selection.count; column++)
            SHEAF_CHECK(take_value(reader, pass, row, column));
    }
    return SHEAF_OK;
}

static sheaf_status resize(void **array, int64_t count, size_t size)
{
    return sheaf_resize(array, (size_t)count + 1, size);
}

/* By the rows that came, never by a header's count. */
static sheaf_status make_room(row_reader *reader, const match_part *part)
{
    match_graph *graph = reader->graph;
    if (part->count <= reader->room)
        return SHEAF_OK;
    reader->room = 2 * part->count;
    for (int side = 0; side < SHEAF_SIDES && reader->rows->part == SHEAF_EDGES; side++)
        SHEAF_CHECK(resize((void **)&graph->ends[side], reader->room, sizeof(int32_t)));
    return resize((void **)&graph->parts[reader->rows->part].values, reader->room * reader->selection.count,
                  sizeof(double));
}

static sheaf_status count_rows(const row_reader *reader, const sheaf_table *table, match_part *part)
{
    const int64_t promised = reader->rows->promised;
    if (promised >= 0 && part->count + table->count > promised)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d is a row more than the %lld that line %d counts", part->file,
                          table->rows[promised - part->count].line, (long long)promised, part->first_line);
    part->count += table->count;
    part->last_line = table->count ? table->rows[table->count - 1].line : part->last_line;
    return match_check_count(reader->reading, reader->graph, reader->rows->part, part->count, part->last_line);
}

static sheaf_status take_round(row_reader *reader, const sheaf_table *tables, int count)
{
    match_part *part = &reader->graph->parts[reader->rows->part];
    row_pass passes[SHEAF_MOST_TABLE_PARTS];
    for (int index = 0; index < count; index++) {
        passes[index] = (row_pass){&tables[index], part->count};
        SHEAF_CHECK(count_rows(reader, &tables[index], part));
    }
    SHEAF_CHECK(make_room(reader, part));
#pragma omp parallel for schedule(dynamic) num_threads(reader->reading->threads) if (count > 1)
    for (int index = 0; index < count; index++)
        sheaf_outcome_keep(&passes[index].outcome, take_rows(reader, &passes[index]));
    for (row_pass *pass = passes; pass < passes + count; pass++) {
        pass->adding = true;
        SHEAF_CHECK(sheaf_outcome_raise(&pass->outcome));
        SHEAF_CHECK(pass->has_news ? take_rows(reader, pass) : SHEAF_OK);
    }
    return SHEAF_OK;
}

static sheaf_status select_columns(row_reader *reader, const sheaf_table *table)
{
    match_heading *headings = NULL;
    SHEAF_CHECK(SHEAF_NEW(&headings, table->header.count));
    for (int column = 0; column < table->header.count; column++)
        headings[column] = (match_heading){sheaf_table_name(table, column)};
    for (int64_t row = 0; row < table->count && reader->reading->keeps_numbers; row++)
        for (int column = 0; column < table->header.count; column++)
            headings[column].is_text |= *sheaf_table_value(table, row, column) &&
                                        !sheaf_text_number(sheaf_table_cell(table, row, column), &(double){0});
    for (int side = 0; side < reader->ids; side++) {
        headings[reader->rows->id_columns[side]].is_end = true;
        reader->cells = (int)sheaf_max(reader->cells, reader->rows->id_columns[side] + 1);
    }
    match_part *part = &reader->graph->parts[reader->rows->part];
    part->named = table->headed;
    if (table->headed)
        snprintf(part->ids_from.text, sizeof part->ids_from,
                 reader->ids > 1 ? " (from \"%.40s\" to \"%.40s\")" : " (by \"%.40s\")%.0s",
                 sheaf_table_name(table, reader->rows->id_columns[0]),
                 sheaf_table_name(table, reader->rows->id_columns[1]));
    const sheaf_status status = match_select_columns(reader->reading, reader->rows->part, headings, table->header.count,
                                                     reader->graph, &reader->selection);
    for (int column = 0; column < reader->selection.count; column++)
        if (!reader->selection.spare[column])
            reader->cells = (int)sheaf_max(reader->cells, reader->selection.origins[column] + 1);
    /* Between blanks, a cell that is left out moves all those after it. */
    reader->cells = table->separator == ' ' ? table->header.count : reader->cells;
    free(headings);
    return status;
}

sheaf_status match_read_rows(const match_reading *reading, const match_rows *rows, sheaf_table_stream *stream,
                             match_graph *graph)
{
    const match_part *part = &graph->parts[rows->part];
    row_reader reader = {reading, rows, graph, .ids = rows->part == SHEAF_EDGES ? SHEAF_SIDES : 1};
    SHEAF_CHECK(select_columns(&reader, &stream->first));
    SHEAF_CHECK(take_round(&reader, &stream->first, 1));
    for (int count = 0; !stream->ended;) {
        SHEAF_CHECK(sheaf_table_stream_next(stream, &count));
        SHEAF_CHECK(take_round(&reader, stream->parts, count));
    }
    if (part->count < rows->promised)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s counts %lld rows, and the file has %lld",
                          match_place(part, part->first_line).text, (long long)rows->promised, (long long)part->count);
    return SHEAF_OK;
}
