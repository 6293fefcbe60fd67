/* A graph or a pattern as its files have it. */
#pragma once

#include "kernels/match/graph.h"
#include "mpi/layout.h"
#include "src/log.h"
#include "src/names.h"

enum { MATCH_MOST_COLUMNS = 1024, MATCH_LONGEST_ID = 255, MATCH_MOST_CATEGORIES = 1 << 24 };

/* The vertices, or the edges. */
typedef struct {
    const char *file;
    int first_line, last_line; /* 0 where the file has no lines */
    int64_t count;
    sheaf_words ids_from; /* for the log: a table's columns of ids */
    bool named;           /* or else its columns are v1, v2 and on, or e1, e2 and on */
    sheaf_names offered;  /* all of its feature columns */
    sheaf_names columns;  /* those that were read */
    double *values;       /* [count][columns]: a number, the code of a category, or NaN for a wildcard */
} match_part;

typedef struct {
    match_part parts[SHEAF_PARTS];
    int32_t *ends[SHEAF_SIDES];
    bool undirected;
    int undirected_line; /* of a table of edges, that says so; or 0 */
    sheaf_names ids;     /* with none, the vertices are numbered from `first_id` */
    int first_id;
    sheaf_names categories;
    char *padded_ids; /* for an output */
} match_graph;

typedef struct {
    const char *files[SHEAF_PARTS]; /* the vertices' may be NULL */
    bool is_pattern;
    int threads;
    const char *id_column, *end_columns[SHEAF_SIDES]; /* NULL to go by the usual names */
    const sheaf_names *listed[SHEAF_PARTS];           /* the columns that the user chose, or NULL */
    const sheaf_names *needed[SHEAF_PARTS];           /* otherwise those that patterns name, or NULL for all */
    bool keeps_numbers;                               /* also any other column of numbers */
    const sheaf_names *categorical;
} match_reading;

/* "vertex" and "edge"; "vertices" and "edges"; "source" and "target". */
extern const char *const match_part_names[SHEAF_PARTS], *const match_part_plurals[SHEAF_PARTS],
                                                            *const match_side_names[SHEAF_SIDES];

/* Release the graph even after a failure. */
sheaf_status match_graph_read(const match_reading *reading, match_graph *graph);
void match_graph_release(match_graph *graph);

/* doubts.c */
void match_doubt_files(const sheaf_log *log, const match_reading *reading);
void match_doubt_ids(const sheaf_log *log, const match_graph *graph);
void match_doubt_direction(const sheaf_log *log, const match_graph *graph);

typedef struct {
    char text[MATCH_LONGEST_ID + 1];
} match_id;

match_id match_graph_id(const match_graph *graph, int64_t vertex);

/* "FILE, line N", or just the file. */
sheaf_path match_place(const match_part *part, int line);

/* In any letter case; -1 if it is not there. */
int match_find_column(const sheaf_names *columns, const char *name);
sheaf_words match_column_words(const sheaf_names *columns);

/* The three together make a group that can be read again. The graph must outlive the layout. */
sheaf_status match_declare_ids(match_graph *graph, sheaf_layout *layout, const char *group);
void match_declare_ends(const match_graph *graph, sheaf_layout *layout, const char *group);
void match_declare_features(const match_graph *graph, const sheaf_names *categorical, sheaf_layout *layout,
                            const char *group);
