#include "src/table_stream.h"

#include "src/numeric.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS_PER_THREAD = 2 };

/* The opening mark of a quoted cell that holds `place`, or NULL. A mark within a cell is a plain letter. */
static const char *quote_around(const char *text, const char *place)
{
    for (const char *mark = strchr(text, '"'); mark && mark < place; mark = strchr(mark + 1, '"')) {
        const char *opening = mark;
        if (mark > text && !strchr("\t;,| \r\n", mark[-1]))
            continue;
        for (mark = strchr(mark + 1, '"'); mark && mark[1] == '"';)
            mark = strchr(mark + 2, '"');
        if (!mark || mark >= place)
            return opening;
    }
    return NULL;
}

/* A carriage return at the very end may be half of an ending. */
static const char *line_start(const char *text, const char *place)
{
    while (place > text && place[-1] != '\n' && (place[-1] != '\r' || !*place))
        place--;
    return place;
}

static size_t find_cut(const char *text)
{
    const char *cut = line_start(text, text + strlen(text));
    for (const char *quote; (quote = quote_around(text, cut)) && line_start(text, quote) > text;)
        cut = line_start(text, quote);
    return (size_t)(cut - text);
}

static sheaf_status read_block(sheaf_table_stream *stream, char **block)
{
    SHEAF_CHECK(*block ? SHEAF_OK : SHEAF_NEW(block, SHEAF_TABLE_BLOCK + 1));
    const size_t carried = strlen(stream->rest);
    memcpy(*block, stream->rest, carried);
    SHEAF_CHECK(
        sheaf_text_take(&stream->source, SHEAF_TABLE_BLOCK - (int64_t)carried, *block + carried, &stream->ended));
    if (stream->ended)
        return SHEAF_OK;
    char *cut = *block + find_cut(*block);
    if (cut == *block)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has a line that is too long: the limit is 1 MiB", stream->source.name);
    memcpy(stream->rest, cut, strlen(cut) + 1);
    *cut = '\0';
    return SHEAF_OK;
}

sheaf_status sheaf_table_stream_open(sheaf_table_stream *stream, const char *file, int threads, char **text)
{
    *stream = (sheaf_table_stream){
        .threads = threads, .part_count = (int)sheaf_min((int64_t)PARTS_PER_THREAD * threads, SHEAF_MOST_TABLE_PARTS)};
    SHEAF_CHECK(sheaf_path_format(&stream->first.file, "%s", file));
    SHEAF_CHECK(sheaf_text_open(file, &stream->source));
    SHEAF_CHECK(SHEAF_NEW(&stream->rest, SHEAF_TABLE_BLOCK + 1));
    SHEAF_CHECK(SHEAF_NEW(&stream->parts, stream->part_count));
    SHEAF_CHECK(read_block(stream, stream->blocks));
    *text = stream->blocks[0];
    stream->lines = sheaf_text_count_lines(*text, (int64_t)strlen(*text));
    return SHEAF_OK;
}

sheaf_status sheaf_table_stream_begin(sheaf_table_stream *stream, const char *text, sheaf_table_form form)
{
    form.lines_before = sheaf_text_count_lines(stream->blocks[0], text - stream->blocks[0]);
    return sheaf_table_begin(text, &form, &stream->first);
}

static sheaf_status read_next_block(sheaf_table_stream *stream, char **block, int *lines_before)
{
    SHEAF_CHECK(read_block(stream, block));
    *lines_before = stream->lines;
    if (__builtin_add_overflow(stream->lines, sheaf_text_count_lines(*block, (int64_t)strlen(*block)),
                               &stream->lines) ||
        stream->lines == INT_MAX)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is too long: the limit is %d lines", stream->source.name, INT_MAX - 1);
    return SHEAF_OK;
}

/* The threads take turns to read, so that one reads while the others parse. */
sheaf_status sheaf_table_stream_next(sheaf_table_stream *stream, int *count)
{
    sheaf_outcome outcomes[SHEAF_MOST_TABLE_PARTS];
    *count = 0;
    SHEAF_CHECK(sheaf_outcome_raise(&stream->fault));
#pragma omp parallel for schedule(dynamic) num_threads(stream->threads)
    for (int turn = 0; turn < stream->part_count; turn++) {
        sheaf_status status = SHEAF_OK;
        int part = -1, lines_before = 0;
#pragma omp critical(table_stream)
        if (!stream->ended) {
            part = (*count)++;
            status = read_next_block(stream, &stream->blocks[part], &lines_before);
            stream->ended |= status != SHEAF_OK;
        }
        if (part < 0)
            continue;
        if (status == SHEAF_OK)
            status = sheaf_table_continue(&stream->first, stream->blocks[part], lines_before, &stream->parts[part]);
        outcomes[part].status = SHEAF_OK;
        sheaf_outcome_keep(&outcomes[part], status);
    }
    for (int part = 0; part < *count; part++)
        if (outcomes[part].status != SHEAF_OK) { /* it waits, since the rows before it may hold an earlier fault */
            stream->fault = outcomes[part];
            stream->ended = false;
            *count = part;
        }
    return SHEAF_OK;
}

void sheaf_table_stream_close(sheaf_table_stream *stream)
{
    for (int part = 0; part < stream->part_count && stream->parts; part++) {
        sheaf_table_release(&stream->parts[part]);
        free(stream->blocks[part]);
    }
    free(stream->parts);
    free(stream->rest);
    sheaf_table_release(&stream->first);
    sheaf_text_close(&stream->source);
}
