/* Lists and reads the patterns, reads the graph, and finds the graph's column for each of a pattern's. */
#include "jobs/match/search.h"
#include "src/naming.h"
#include "src/table.h"

#include <stdlib.h>

enum { MOST_PATTERNS = 10000, NAME_COLUMN = SHEAF_PARTS };

static const char *const HEADINGS[][6] = {{"vertices", "pattern_vertices", "pattern vertices", "vertex", "nodes"},
                                          {"edges", "pattern_edges", "pattern edges", "pattern"},
                                          {"name"}};

static sheaf_status make_patterns(match_search *search, int64_t count, sheaf_named_unit **units)
{
    if (count > MOST_PATTERNS)
        return sheaf_fail(SHEAF_BAD_INPUT, "the limit is %d patterns", MOST_PATTERNS);
    SHEAF_CHECK(SHEAF_NEW(&search->patterns, count));
    SHEAF_CHECK(SHEAF_NEW(&search->stamps, count));
    for (; search->count < count; search->count++)
        search->patterns[search->count].files[SHEAF_VERTICES] = search->options.pattern_vertices;
    return SHEAF_NEW(units, count);
}

static sheaf_status list_table(match_search *search, sheaf_table *table, sheaf_named_unit **units)
{
    int columns[NAME_COLUMN + 1];
    SHEAF_CHECK(sheaf_table_read(search->options.table, NULL, HEADINGS[SHEAF_EDGES], table));
    SHEAF_CHECK(sheaf_job_protect(search->job, search->options.table));
    for (int role = 0; role <= NAME_COLUMN; role++)
        SHEAF_CHECK(sheaf_table_find(table, HEADINGS[role], &columns[role]));
    SHEAF_CHECK(table->count ? make_patterns(search, table->count, units)
                             : sheaf_fail(SHEAF_BAD_INPUT, "%s holds no patterns", table->file.text));
    for (int row = 0; row < search->count; row++) {
        const char **files = search->patterns[row].files, *name = sheaf_table_value(table, row, columns[NAME_COLUMN]);
        for (int part = 0; part < SHEAF_PARTS; part++)
            SHEAF_CHECK(sheaf_table_path(table, row, columns[part], &search->texts, &files[part]));
        if (!files[SHEAF_EDGES])
            return sheaf_fail_in_row(table, row, " names no file of edges");
        (*units)[row] = (sheaf_named_unit){*name ? name : NULL, files[SHEAF_EDGES], .line = table->rows[row].line};
    }
    return SHEAF_OK;
}

static sheaf_status list_patterns(match_search *search)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_request *request = sheaf_job_request(search->job);
    sheaf_named_unit *units = NULL;
    sheaf_table table = {0};
    if ((request->input_count > 0) == (search->options.table != NULL))
        return sheaf_fail(SHEAF_BAD_INPUT, "either the files of the patterns' edges are wanted, or --patterns TABLE");
    SHEAF_TRY(search->options.table ? list_table(search, &table, &units)
                                    : make_patterns(search, request->input_count, &units));
    for (int index = 0; index < request->input_count; index++)
        units[index].file = search->patterns[index].files[SHEAF_EDGES] = request->inputs[index];
    status = sheaf_name_units(&(sheaf_naming){units, search->count, "pattern", search->options.table, "edges"},
                              &search->names);
done:
    sheaf_table_release(&table);
    free(units);
    return status;
}

sheaf_status match_excuse(match_search *search, match_pattern *pattern, sheaf_status status)
{
    if (status != SHEAF_BAD_INPUT)
        return status;
    SHEAF_CHECK(sheaf_names_keep(&search->texts, sheaf_message(), &pattern->fault));
    return ++search->faults < search->count ? SHEAF_OK : sheaf_fail(SHEAF_BAD_INPUT, "%s", search->patterns[0].fault);
}

static match_reading reading_of(const match_search *search, const char *const files[SHEAF_PARTS], bool is_pattern)
{
    const match_options *options = &search->options;
    match_reading reading = {.is_pattern = is_pattern,
                             .threads = is_pattern ? 1 : sheaf_job_threads(search->job),
                             .id_column = options->id_column,
                             .end_columns = {options->end_columns[SHEAF_SOURCE], options->end_columns[SHEAF_TARGET]},
                             .keeps_numbers = options->saves_graph,
                             .categorical = &search->lists.categorical};
    for (int part = 0; part < SHEAF_PARTS; part++) {
        reading.files[part] = files[part];
        reading.listed[part] = options->features[part] ? &search->lists.features[part] : NULL;
    }
    return reading;
}

static sheaf_status read_graph(match_search *search, const match_reading *reading, match_graph *graph, uint64_t *stamp)
{
    for (int part = 0; part < SHEAF_PARTS; part++) {
        sheaf_source source;
        if (!reading->files[part])
            continue;
        SHEAF_CHECK(sheaf_source_parse(reading->files[part], &source));
        SHEAF_CHECK(sheaf_job_stamp(search->job, source.file.text, stamp));
    }
    match_doubt_files(sheaf_job_log(search->job), reading);
    SHEAF_CHECK(match_graph_read(reading, graph));
    match_doubt_ids(sheaf_job_log(search->job), graph);
    return SHEAF_OK;
}

static sheaf_status read_data(match_search *search)
{
    sheaf_status status = SHEAF_OK;
    sheaf_names needed[SHEAF_PARTS] = {0};
    match_reading reading = reading_of(search, search->options.files, false);
    uint64_t stamp = 0;
    for (int kind = 0; kind < SHEAF_PARTS; kind++) {
        reading.needed[kind] = &needed[kind];
        for (const match_pattern *pattern = search->patterns; pattern < search->patterns + search->count; pattern++) {
            const match_part *part = &pattern->graph.parts[kind];
            for (int column = 0; column < part->columns.count && !pattern->fault; column++) {
                SHEAF_TRY(sheaf_names_add(&needed[kind], part->columns.items[column], NULL));
                reading.needed[kind] = part->named ? reading.needed[kind] : NULL;
            }
        }
    }
    SHEAF_TRY(read_graph(search, &reading, &search->graph, &stamp));
    search->graph.undirected |= search->options.undirected;
    match_doubt_direction(sheaf_job_log(search->job), &search->graph);
    if (search->graph.undirected && search->graph.parts[SHEAF_EDGES].count > INT32_MAX / 2)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s: an undirected graph has at most %d edges",
                             reading.files[SHEAF_EDGES], INT32_MAX / 2));
    status =
        sheaf_job_depend_on_values(search->job, "the sizes and dates of the graph's files", &stamp, sizeof stamp, NULL);
done:
    sheaf_names_release(&needed[SHEAF_VERTICES]);
    sheaf_names_release(&needed[SHEAF_EDGES]);
    return status;
}

/* By name where both have names, and otherwise by position. */
static sheaf_status place_columns(const match_search *search, match_pattern *pattern, int kind)
{
    const match_part *own = &pattern->graph.parts[kind], *data = &search->graph.parts[kind];
    const sheaf_path place = match_place(own, own->first_line);
    const char *stranger = NULL, *noun = match_part_names[kind];
    SHEAF_CHECK(SHEAF_NEW(&pattern->places[kind], own->columns.count));
    int *places = pattern->places[kind];
    for (int column = own->columns.count - 1; column >= 0; column--)
        if (!own->named || (places[column] = match_find_column(&data->columns, own->columns.items[column])) < 0)
            stranger = own->columns.items[column];
    if (stranger && own->named && data->named)
        return sheaf_fail(
            SHEAF_BAD_INPUT, "%s: the column \"%s\" is not among those of %s (%s); --%s-features chooses the columns",
            place.text, stranger, data->file,
            match_column_words(search->options.features[kind] ? &data->columns : &data->offered).text, noun);
    if (stranger && own->columns.count != data->columns.count)
        return sheaf_fail(
            SHEAF_BAD_INPUT, "%s: the pattern has %d %s feature%s, and %s has %d; %s--%s-features chooses the columns",
            place.text, own->columns.count, noun, sheaf_plural(own->columns.count), data->file, data->columns.count,
            kind == SHEAF_VERTICES && !data->columns.count ? "--vertices gives the graph's, and " : "", noun);
    for (int column = 0; column < own->columns.count && stranger; column++) {
        const char *names[] = {own->columns.items[column], data->columns.items[places[column] = column]};
        if ((match_find_column(&search->lists.categorical, names[0]) < 0) !=
            (match_find_column(&search->lists.categorical, names[1]) < 0))
            return sheaf_fail(SHEAF_BAD_INPUT,
                              "%s: the column \"%s\" is the graph's \"%s\", so --categorical must name both",
                              place.text, names[0], names[1]);
    }
    return SHEAF_OK;
}

static sheaf_status fit_pattern(const match_search *search, match_pattern *pattern)
{
    const match_part *own = &pattern->graph.parts[SHEAF_VERTICES], *data = &search->graph.parts[SHEAF_VERTICES];
    if (own->count > data->count)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s: the pattern has %lld vertices, and the graph of %s only %lld",
                          match_place(own, own->last_line).text, (long long)own->count, data->file,
                          (long long)data->count);
    if (pattern->graph.undirected && !search->graph.undirected)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is undirected, and the graph is not; give --undirected",
                          pattern->files[SHEAF_EDGES]);
    SHEAF_CHECK(place_columns(search, pattern, SHEAF_VERTICES));
    return place_columns(search, pattern, SHEAF_EDGES);
}

static bool has_column(const match_graph *graph, const char *name)
{
    return match_find_column(&graph->parts[SHEAF_VERTICES].offered, name) >= 0 ||
           match_find_column(&graph->parts[SHEAF_EDGES].offered, name) >= 0;
}

static sheaf_status check_list(const match_search *search, const sheaf_names *list, const char *key)
{
    for (int index = 0; index < list->count; index++) {
        bool known = has_column(&search->graph, list->items[index]);
        for (int pattern = 0; pattern < search->count && list == &search->lists.categorical; pattern++)
            known |= has_column(&search->patterns[pattern].graph, list->items[index]);
        if (!known)
            return sheaf_fail(SHEAF_BAD_INPUT,
                              "--%s: the graph has no column \"%s\"; its vertices have %s, and its edges %s", key,
                              list->items[index], match_column_words(&search->graph.parts[SHEAF_VERTICES].offered).text,
                              match_column_words(&search->graph.parts[SHEAF_EDGES].offered).text);
    }
    return SHEAF_OK;
}

sheaf_status match_read_inputs(match_search *search)
{
    SHEAF_CHECK(list_patterns(search));
    for (int index = 0; index < search->count; index++) {
        match_pattern *pattern = &search->patterns[index];
        const match_reading reading = reading_of(search, pattern->files, true);
        SHEAF_CHECK(
            match_excuse(search, pattern, read_graph(search, &reading, &pattern->graph, &search->stamps[index])));
    }
    SHEAF_CHECK(read_data(search));
    SHEAF_CHECK(check_list(search, &search->lists.categorical, "categorical"));
    SHEAF_CHECK(check_list(search, &search->lists.signed_log, "signed-log"));
    SHEAF_CHECK(check_list(search, &search->lists.weighted, "weights"));
    for (match_pattern *pattern = search->patterns; pattern < search->patterns + search->count; pattern++)
        SHEAF_CHECK(pattern->fault ? SHEAF_OK : match_excuse(search, pattern, fit_pattern(search, pattern)));
    return SHEAF_OK;
}
