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

void match_doubt_ids(const sheaf_log *log, const match_graph *graph)
{
    const match_part *vertices = &graph->parts[SHEAF_VERTICES];
    const char *first = NULL;
    int count = 0;
    for (int vertex = 0; vertex < graph->ids.count && graph->parts[SHEAF_EDGES].last_line; vertex++) {
        const char *id = graph->ids.items[vertex];
        if ((opens_comment(id) || sheaf_table_names_sum(id)) && count++ == 0)
            first = id;
    }
    if (first && 2 * count <= graph->ids.count)
        sheaf_say(log, SHEAF_WARNING, "%s: \"%s\" is taken for a vertex; remove its row if that is a comment or a sum",
                  vertices->file, first);
}

void match_doubt_direction(const sheaf_log *log, const match_graph *graph)
{
    if (graph->undirected_line && !graph->undirected)
        sheaf_say(log, SHEAF_WARNING,
                  "%s marks edges as undirected, but they lead one way unless --undirected is given",
                  match_place(&graph->parts[SHEAF_EDGES], graph->undirected_line).text);
}
