/* A table of any length, read in rounds. The blocks of a round are parsed side by side, each into a table of its own.
 */
#pragma once

#include "src/table_text.h"
#include "src/text.h"

enum { SHEAF_TABLE_BLOCK = 1 << 20, SHEAF_MOST_TABLE_PARTS = 64 };

typedef struct {
    sheaf_text_source source;
    int threads, part_count, lines;
    bool ended;
    sheaf_outcome fault;                         /* of the block after those that were handed out */
    char *blocks[SHEAF_MOST_TABLE_PARTS], *rest; /* the last holds what follows the latest cut */
    sheaf_table first, *parts;
} sheaf_table_stream;

/* `*text` is the first block, in whole lines. */
sheaf_status sheaf_table_stream_open(sheaf_table_stream *stream, const char *file, int threads, char **text);

/* Parses the first block into `stream->first`, from a place in it on. */
sheaf_status sheaf_table_stream_begin(sheaf_table_stream *stream, const char *text, sheaf_table_form form);

/* Parses the next round into `*count` of `stream->parts`. Call it until the stream has `ended`. */
sheaf_status sheaf_table_stream_next(sheaf_table_stream *stream, int *count);
void sheaf_table_stream_close(sheaf_table_stream *stream);
