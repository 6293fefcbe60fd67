/* Warnings of files that were read, but perhaps not as they were meant. */
#include "jobs/match/graph.h"
#include "src/table.h"

#include <ctype.h>

/* HIVE's files come in pairs, and leaving one out is easy. */
void match_doubt_files(const sheaf_log *log, const match_reading *reading)
{
    sheaf_path other;
    const char *edges = reading->files[SHEAF_EDGES], *word = strstr(sheaf_path_base(edges), "Edges");
    if (word && !reading->files[SHEAF_VERTICES] &&
        sheaf_path_format(&other, "%.*sVertex%s", (int)(word - edges), edges, word + strlen("Edges")) == SHEAF_OK &&
        sheaf_path_exists(other.text))
        sheaf_say(log, SHEAF_WARNING, "%s is not read unless %s names it", other.text,
                  reading->is_pattern ? "--pattern-vertices or the table of --patterns" : "--vertices");
}

/* A tag such as #topic is a name. */
static bool opens_comment(const char *id)
{
    return (*id == '#' || *id == '%') &&
           (!id[1] || id[1] == *id || isspace((unsigned char)id[1]) || isdigit((unsigned char)id[1]));
}

/* The one that the last row of a table begins with: of the vertices' if there is one, or else of the edges'. */
static const char *last_id(const match_graph *graph)
{
    const match_part *vertices = &graph->parts[SHEAF_VERTICES], *edges = &graph->parts[SHEAF_EDGES];
    const bool listed = vertices->first_line > 0;
    return graph->ids.items[listed ? vertices->count - 1 : graph->ends[SHEAF_SOURCE][edges->count - 1]];
}

void match_doubt_ids(const sheaf_log *log, const match_graph *graph)
{
    if (graph->ids.count == 0 || graph->parts[SHEAF_EDGES].last_line == 0)
        return;
    const char *doubted = sheaf_table_names_sum(last_id(graph)) ? last_id(graph) : NULL;
    int marked = 0;
    for (int vertex = 0; vertex < graph->ids.count; vertex++)
        if (opens_comment(graph->ids.items[vertex]) && marked++ == 0)
            doubted = graph->ids.items[vertex];
    if (doubted && 2 * marked <= graph->ids.count)
        sheaf_say(log, SHEAF_WARNING, "%s: \"%s\" is taken for a vertex; remove its row if that is a comment or a sum",
                  graph->parts[SHEAF_VERTICES].file, doubted);
}

void match_doubt_direction(const sheaf_log *log, const match_graph *graph)
{
    if (graph->undirected_line && !graph->undirected)
        sheaf_say(log, SHEAF_WARNING,
                  "%s marks edges as undirected, but they lead one way unless --undirected is given",
                  match_place(&graph->parts[SHEAF_EDGES], graph->undirected_line).text);
}
