/* Tells the text formats apart, and reads what stands above their rows: HIVE's counts, Matrix Market's banner, or a
 * table's header. */
#include "jobs/match/readers.h"

#include <stdlib.h>

static const char BLANKS[] = " \t\r\n", SEPARATORS[] = " \t,;|\"";

static const char END_ADVICE[] = "; a header such as \"source,target\" marks an edge's ends, or --source-column and "
                                 "--target-column choose among its names";

static const char *const ID_NAMES[] = {"id", "node", "vertex", "node_id", "nodeid", "vertex_id", NULL};
/* In pairs. */
static const char *const END_NAMES[][16] = {{"source", "src", "from", "origin", "origin", "pre", "fromnodeid",
                                             "source_id", "from_id", "node1", "node_1", "u", NULL},
                                            {"target", "dst", "to", "destination", "dest", "post", "tonodeid",
                                             "target_id", "to_id", "node2", "node_2", "v", NULL}};

typedef struct {
    const match_reading *reading;
    match_graph *graph;
    sheaf_table_stream stream;
    char *text; /* the file's first block */
    match_rows rows;
    bool hive_vertices;
} text_reader;

static const char *end_of_line(const char *text)
{
    return text + strcspn(text, "\r\n");
}

static int line_of(const text_reader *reader, const char *place)
{
    return sheaf_text_count_lines(reader->text, place - reader->text) + 1;
}

/* Whether the line is just `count` whole numbers. */
static bool read_counts(const char *line, int count, int64_t *numbers)
{
    for (int index = 0; index < count; index++) {
        char *end = NULL;
        line += strspn(line, SEPARATORS);
        if (*line < '0' || *line > '9')
            return false;
        numbers[index] = strtoll(line, &end, 10);
        line = end;
    }
    return line + strspn(line, SEPARATORS) == end_of_line(line);
}

/* A file's first two lines, if the first could be HIVE's: the number of rows, and of cells in each. */
typedef struct {
    int64_t sizes[2];
    char separator;
    const char *line, *rows;
    int cells; /* of the first row, up to its last that is not empty */
} hive_opening;

static bool find_hive_opening(const char *text, hive_opening *opening)
{
    const char *line = text + strspn(text, " \t\r\n,;"), *gap = line + strspn(line, "\"0123456789");
    if (!read_counts(line, 2, opening->sizes))
        return false;
    gap += strspn(gap, " \t");
    opening->separator = (char)(strchr(",;|", *gap) ? *gap : ' ');
    opening->line = line;
    opening->rows = end_of_line(line) + strspn(end_of_line(line), " \t\r\n,;");
    opening->cells = 0;
    const char *between = opening->separator == ' ' ? " \t" : (const char[]){opening->separator, '\0'};
    for (const char *cell = opening->rows, *end = end_of_line(cell); cell < end; opening->cells++) {
        cell += strcspn(cell, between);
        cell += strspn(cell, between);
    }
    return true;
}

static sheaf_status begin_counted(text_reader *reader, const char *line, int64_t rows, sheaf_table_form form)
{
    match_part *part = &reader->graph->parts[reader->rows.part];
    const char *const *given = reader->reading->end_columns;
    if (reader->rows.part == SHEAF_EDGES && !reader->reading->is_pattern &&
        (given[SHEAF_SOURCE] || given[SHEAF_TARGET]))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is not a table, so --source-column and --target-column have no use",
                          part->file);
    part->first_line = line_of(reader, line);
    reader->rows.promised = rows;
    SHEAF_CHECK(match_check_count(reader->reading, reader->graph, reader->rows.part, rows, part->first_line));
    return sheaf_table_stream_begin(&reader->stream, end_of_line(line), form);
}

static sheaf_status begin_hive(text_reader *reader, const hive_opening *opening)
{
    const int ids = reader->rows.part == SHEAF_EDGES ? SHEAF_SIDES : 1;
    if (opening->sizes[1] < ids || opening->sizes[1] > ids + MATCH_MOST_COLUMNS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d counts %lld columns, and HIVE's %s have %d to %d",
                          reader->stream.source.name, line_of(reader, opening->line), (long long)opening->sizes[1],
                          match_part_plurals[reader->rows.part], ids, ids + MATCH_MOST_COLUMNS);
    return begin_counted(reader, opening->line, opening->sizes[0],
                         (sheaf_table_form){.separator = opening->separator, .columns = (int)opening->sizes[1]});
}

static sheaf_status begin_matrix(text_reader *reader, int64_t *vertices)
{
    const char *name = reader->stream.source.name, *line = reader->text + strspn(reader->text, BLANKS);
    char layout[32] = "", field[32] = "", symmetry[32] = "";
    int64_t sizes[3];
    sscanf(line, "%*s %*s %31s %31s %31s", layout, field, symmetry);
    const bool valued = sheaf_text_is_among(field, (const char *[]){"real", "integer", "double", NULL});
    reader->graph->undirected = strcasecmp(symmetry, "symmetric") == 0;
    if (strcasecmp(layout, "coordinate") != 0 || (!valued && strcasecmp(field, "pattern") != 0) ||
        (!reader->graph->undirected && strcasecmp(symmetry, "general") != 0))
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s, line %d: the matrix is \"%s %s %s\"; a graph is coordinate, then real, integer or "
                          "pattern, then general or symmetric",
                          name, line_of(reader, line), layout, field, symmetry);
    while (*line == '%')
        line = end_of_line(line) + strspn(end_of_line(line), BLANKS);
    if (!read_counts(line, 3, sizes) || sizes[0] != sizes[1])
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s, line %d: the rows, as many columns, and the entries of a square matrix are wanted", name,
                          line_of(reader, line));
    *vertices = sizes[0];
    return begin_counted(reader, line, sizes[2], (sheaf_table_form){.separator = ' ', .columns = SHEAF_SIDES + valued});
}

/* By the user's name for it, which a pattern need not have, or by the usual ones. */
static sheaf_status find_column(const text_reader *reader, const char *given, const char *const *usual,
                                const char *role, int *column)
{
    const sheaf_table *table = &reader->stream.first;
    *column = -1;
    SHEAF_CHECK(given ? sheaf_table_find_named(table, given, column) : SHEAF_OK);
    if (*column >= 0)
        return SHEAF_OK;
    if (given && !reader->reading->is_pattern)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has no column \"%s\" (--%s-column)", table->file.text, given, role);
    return sheaf_table_find(table, usual, column);
}

static sheaf_status begin_table(text_reader *reader, const char *given, const char *const *usual, sheaf_table_form form)
{
    const bool named = given && !sheaf_text_number(given, &(double){0}); /* or else it is a position */
    const char *keys[SHEAF_COUNT(END_NAMES[0]) + 1] = {given};
    for (const char **key = keys + named; *usual;)
        *key++ = *usual++;
    form.keys = keys;
    SHEAF_CHECK(sheaf_table_stream_begin(&reader->stream, reader->text, form));
    const sheaf_table *table = &reader->stream.first;
    reader->graph->parts[reader->rows.part].first_line =
        table->headed || !table->count ? table->header.line : table->rows[0].line;
    return SHEAF_OK;
}

/* A column named "source" may say where an edge was found, so names that belong together come first. `*pair` is -1 if
 * there are none. */
static sheaf_status find_end_names(const sheaf_table *table, int *pair)
{
    *pair = -1;
    for (int index = 0; END_NAMES[SHEAF_SOURCE][index]; index++) {
        int columns[SHEAF_SIDES];
        for (int side = 0; side < SHEAF_SIDES; side++)
            SHEAF_CHECK(sheaf_table_find_named(table, END_NAMES[side][index], &columns[side]));
        if (columns[SHEAF_SOURCE] < 0 || columns[SHEAF_TARGET] < 0)
            continue;
        if (*pair >= 0)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has both \"%s\" and \"%s\"%s", table->file.text,
                              END_NAMES[SHEAF_SOURCE][*pair], END_NAMES[SHEAF_SOURCE][index], END_ADVICE);
        *pair = index;
    }
    return SHEAF_OK;
}

static sheaf_status begin_edge_table(text_reader *reader)
{
    const char *const *given = reader->reading->end_columns;
    const sheaf_table *table = &reader->stream.first;
    int *columns = reader->rows.id_columns;
    int pair = -1;
    SHEAF_CHECK(
        begin_table(reader, given[SHEAF_SOURCE], END_NAMES[SHEAF_SOURCE], (sheaf_table_form){.advice = END_ADVICE}));
    SHEAF_CHECK(given[SHEAF_SOURCE] && given[SHEAF_TARGET] ? SHEAF_OK : find_end_names(table, &pair));
    if (pair >= 0 && strlen(END_NAMES[SHEAF_SOURCE][pair]) == 1 && !given[SHEAF_SOURCE] &&
        table->header.first >= table->header.count)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d could be the header or an edge%s", table->file.text,
                          table->header.line, END_ADVICE);
    for (int side = 0; side < SHEAF_SIDES; side++) {
        const char *const paired[] = {pair < 0 ? NULL : END_NAMES[side][pair], NULL};
        SHEAF_CHECK(find_column(reader, given[side], pair < 0 ? END_NAMES[side] : paired, match_side_names[side],
                                &columns[side]));
        columns[side] = columns[side] < 0 && !table->headed && side < table->header.count ? side : columns[side];
        if (columns[side] < 0 || (side == SHEAF_TARGET && columns[side] == columns[SHEAF_SOURCE]))
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has no column of %ss%s", table->file.text, match_side_names[side],
                              END_ADVICE);
    }
    return SHEAF_OK;
}

static sheaf_status read_vertices(text_reader *reader)
{
    hive_opening opening;
    int *column = reader->rows.id_columns;
    reader->hive_vertices = find_hive_opening(reader->text, &opening) && opening.sizes[0] > 0 &&
                            (opening.cells != 2 || (*opening.rows == '0' && strtod(opening.rows, NULL) == 0));
    reader->rows =
        (match_rows){SHEAF_VERTICES, reader->hive_vertices ? MATCH_KNOWN_NUMBERS : MATCH_NEW_IDS, .promised = -1};
    if (reader->hive_vertices) {
        SHEAF_CHECK(begin_hive(reader, &opening));
    } else {
        SHEAF_CHECK(begin_table(reader, reader->reading->id_column, ID_NAMES, (sheaf_table_form){.any_header = true}));
        SHEAF_CHECK(find_column(reader, reader->reading->id_column, ID_NAMES, "id", column));
        *column = (int)sheaf_max(*column, 0);
    }
    SHEAF_CHECK(match_read_rows(reader->reading, &reader->rows, &reader->stream, reader->graph));
    return reader->graph->parts[SHEAF_VERTICES].count
               ? SHEAF_OK
               : sheaf_fail(SHEAF_BAD_INPUT, "%s holds no vertices", reader->stream.source.name);
}

/* Numbers mean a table's rows, unless they are its ids. */
static sheaf_status name_by_numbers(text_reader *reader, int first)
{
    const match_graph *graph = reader->graph;
    const match_part *vertices = &graph->parts[SHEAF_VERTICES];
    int listed = 0;
    bool counts_rows = true;
    for (int vertex = 0; vertex < graph->ids.count; vertex++) {
        listed += sheaf_names_find(&graph->ids, sheaf_real_words(vertex + first).text) >= 0;
        counts_rows &= strcmp(graph->ids.items[vertex], sheaf_real_words(vertex).text) == 0;
    }
    if (listed > 0 && listed < graph->ids.count && !counts_rows)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s numbers its vertices from %d to %d, and only some of those are ids in %s; give the edges "
                          "a header such as \"source,target\" in place of their counts if they mean those ids",
                          graph->parts[SHEAF_EDGES].file, first, graph->ids.count + first - 1, vertices->file);
    reader->rows.first_number = first;
    reader->rows.naming = listed > 0 && !counts_rows         ? MATCH_KNOWN_IDS
                          : vertices->count > 0 || first > 0 ? MATCH_KNOWN_NUMBERS
                                                             : MATCH_NEW_NUMBERS;
    return SHEAF_OK;
}

static sheaf_status open_matrix(text_reader *reader)
{
    match_graph *graph = reader->graph;
    match_part *vertices = &graph->parts[SHEAF_VERTICES];
    int64_t count = 0;
    SHEAF_CHECK(begin_matrix(reader, &count));
    const int line = graph->parts[SHEAF_EDGES].first_line;
    if (vertices->count && vertices->count != count)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d counts %lld vertices, and %s has %lld",
                          reader->stream.source.name, line, (long long)count, vertices->file,
                          (long long)vertices->count);
    if (!vertices->count) {
        vertices->count = count;
        vertices->last_line = line;
        graph->first_id = 1;
    }
    SHEAF_CHECK(name_by_numbers(reader, 1));
    return match_check_count(reader->reading, graph, SHEAF_VERTICES, count, line);
}

/* SNAP, Pajek and KONECT say so above the rows, and Gephi in each of them. */
static int find_undirected_line(const text_reader *reader)
{
    static const char *const marks[] = {"# Undirected", "*Edges", "% sym"};
    const sheaf_table *table = &reader->stream.first;
    const char *line = reader->text;
    for (int number = 1; table->count && number < table->rows[0].line; number++) {
        for (int mark = 0; mark < SHEAF_COUNT(marks); mark++)
            if (strncasecmp(line, marks[mark], strlen(marks[mark])) == 0 && strchr(BLANKS, line[strlen(marks[mark])]))
                return number;
        line = end_of_line(line);
        line += strncmp(line, "\r\n", 2) == 0 ? 2 : 1;
    }
    for (int64_t row = 0; row < table->count; row++)
        for (int column = 0; column < table->header.count; column++)
            if (sheaf_heading_is(sheaf_table_name(table, column), "type") &&
                strcasecmp(sheaf_table_cell(table, row, column), "undirected") == 0)
                return table->rows[row].line;
    return 0;
}

static sheaf_status read_edges(text_reader *reader)
{
    static const char banner[] = "%%MatrixMarket";
    const match_part *vertices = &reader->graph->parts[SHEAF_VERTICES], *edges = &reader->graph->parts[SHEAF_EDGES];
    hive_opening opening;
    const bool counted = find_hive_opening(reader->text, &opening);
    const bool hinted = reader->hive_vertices || sheaf_path_ends_with(edges->file, ".Edges.csv");
    const bool hive =
        counted && (opening.cells > SHEAF_SIDES ||
                    (hinted && (opening.cells ? opening.sizes[1] == SHEAF_SIDES : opening.sizes[0] == 0)));
    reader->rows = (match_rows){SHEAF_EDGES, .id_columns = {0, 1}, .promised = -1};
    if (strncasecmp(reader->text + strspn(reader->text, BLANKS), banner, strlen(banner)) == 0) {
        SHEAF_CHECK(open_matrix(reader));
    } else {
        reader->rows.naming = vertices->count ? MATCH_KNOWN_IDS : MATCH_NEW_IDS;
        SHEAF_CHECK(hive || reader->hive_vertices ? name_by_numbers(reader, 0) : SHEAF_OK);
        SHEAF_CHECK(hive ? begin_hive(reader, &opening) : begin_edge_table(reader));
        reader->graph->undirected_line = find_undirected_line(reader);
    }
    SHEAF_CHECK(match_read_rows(reader->reading, &reader->rows, &reader->stream, reader->graph));
    if (counted && !hive && opening.sizes[1] == SHEAF_SIDES && opening.sizes[0] == edges->count - 1 &&
        opening.sizes[0] > 0)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s could be an edge, or HIVE's count of the rows below; put the header \"source target\" "
                          "above it, or in its place",
                          match_place(edges, edges->first_line).text);
    return SHEAF_OK;
}

static sheaf_status read_file(text_reader *reader, int part)
{
    sheaf_status status =
        sheaf_table_stream_open(&reader->stream, reader->reading->files[part], reader->reading->threads, &reader->text);
    if (status == SHEAF_OK)
        status = part == SHEAF_VERTICES ? read_vertices(reader) : read_edges(reader);
    sheaf_table_stream_close(&reader->stream);
    return status;
}

/* So that the order of the edges does not show in the result. */
static sheaf_status sort_ids(match_graph *graph)
{
    sheaf_status status = SHEAF_OK;
    sheaf_names found = graph->ids;
    const char **sorted = NULL;
    int32_t *places = NULL;
    graph->ids = (sheaf_names){0};
    SHEAF_TRY(SHEAF_NEW(&sorted, found.count));
    SHEAF_TRY(SHEAF_NEW(&places, found.count));
    memcpy(sorted, found.items, (size_t)found.count * sizeof *sorted);
    qsort(sorted, (size_t)found.count, sizeof *sorted, sheaf_text_order_naturally);
    for (int vertex = 0; vertex < found.count; vertex++)
        SHEAF_TRY(sheaf_names_add(&graph->ids, sorted[vertex], &places[sheaf_names_find(&found, sorted[vertex])]));
    for (int side = 0; side < SHEAF_SIDES; side++)
        for (int64_t edge = 0; edge < graph->parts[SHEAF_EDGES].count; edge++)
            graph->ends[side][edge] = places[graph->ends[side][edge]];
done:
    sheaf_names_release(&found);
    free(sorted);
    free(places);
    return status;
}

sheaf_status match_read_text(const match_reading *reading, match_graph *graph)
{
    text_reader reader = {reading, graph};
    match_part *vertices = &graph->parts[SHEAF_VERTICES];
    SHEAF_CHECK(reading->files[SHEAF_VERTICES] ? read_file(&reader, SHEAF_VERTICES) : SHEAF_OK);
    SHEAF_CHECK(read_file(&reader, SHEAF_EDGES));
    if (vertices->count)
        return SHEAF_OK;
    SHEAF_CHECK(graph->ids.count ? sort_ids(graph) : SHEAF_OK);
    vertices->count = match_count_vertices(graph);
    vertices->last_line = graph->parts[SHEAF_EDGES].last_line;
    return match_check_count(reading, graph, SHEAF_VERTICES, vertices->count, vertices->last_line);
}
