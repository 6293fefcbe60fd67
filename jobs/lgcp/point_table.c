/* Points as a table: under a header, or as bare coordinates with the study last. */
#include "jobs/lgcp/points.h"

typedef struct {
    int axes[3], study, publication, space, subjects;
} columns;

static sheaf_status find_bare_columns(const lgcp_reader *reader, const sheaf_table *table, columns *found)
{
    const int dimensions = reader->domain->dimensions, count = table->header.count;
    *found = (columns){{0, 1, dimensions == 3 ? 2 : -1}, count > dimensions ? dimensions : -1, -1, -1, -1};
    if (count != dimensions && count != dimensions + 1)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s has no header and %d columns; %d coordinates and perhaps a study are wanted",
                          reader->name, count, dimensions);
    if (dimensions == 3 && !reader->options->grid.count && reader->options->space < 0)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s has no header, so could hold coordinates or cell indices; say which with --space",
                          reader->name);
    return SHEAF_OK;
}

static sheaf_status find_columns(const lgcp_reader *reader, const sheaf_table *table, columns *found)
{
    if (!table->headed)
        return find_bare_columns(reader, table, found);
    for (int axis = 0; axis < 3; axis++) {
        const char name[] = {(char)('x' + axis), 0};
        SHEAF_CHECK(sheaf_table_find(table, (const char *[]){name, NULL}, found->axes + axis));
        if ((found->axes[axis] >= 0) != (axis < reader->domain->dimensions))
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has %s column \"%s\", and the mask or window has %d dimensions",
                              reader->name, found->axes[axis] < 0 ? "no" : "a", name, reader->domain->dimensions);
    }
    SHEAF_CHECK(sheaf_table_find(table, lgcp_study_headings, &found->study));
    SHEAF_CHECK(sheaf_table_find(table, lgcp_publication_headings, &found->publication));
    SHEAF_CHECK(sheaf_table_find(table, (const char *[]){"subjects", NULL}, &found->subjects));
    return sheaf_table_find(table, (const char *[]){"space", NULL}, &found->space);
}

/* `own` names the file's studies so far. */
static sheaf_status find_study(const lgcp_reader *reader, const sheaf_table *table, int64_t row, const columns *found,
                               sheaf_names *own, int *study)
{
    lgcp_corpus *corpus = reader->corpus;
    const sheaf_path stem = sheaf_path_stem(reader->name);
    const char *name = found->study < 0 ? stem.text : sheaf_table_cell(table, row, found->study),
               *publication = sheaf_table_cell(table, row, found->publication);
    const int known = own->count;
    sheaf_path alone; /* studies of two files are not one publication for having one number */
    if (!*name)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d: the study is not named", reader->name, table->rows[row].line);
    SHEAF_CHECK(sheaf_names_add(own, name, study));
    *study += corpus->count - known;
    if (own->count == known && *publication &&
        strcmp(publication, corpus->publications.items[corpus->studies[*study].publication]) != 0)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "%s, line %d: study \"%s\" had another publication before; each study needs a name of its own",
            reader->name, table->rows[row].line, name);
    if (own->count == known)
        return SHEAF_OK;
    SHEAF_CHECK(corpus->file_count > 1 ? sheaf_path_format(&alone, "%d:%s", reader->file + 1, name)
                                       : sheaf_path_format(&alone, "%s", name));
    SHEAF_CHECK(lgcp_add_study(corpus, reader->file, name, *publication ? publication : alone.text));
    return *sheaf_table_cell(table, row, found->subjects)
               ? sheaf_table_number(table, row, found->subjects, &corpus->studies[*study].subjects)
               : SHEAF_OK;
}

/* A row with no coordinates at all lists a study with no points. */
static sheaf_status take_point(const lgcp_reader *reader, const sheaf_table *table, int64_t row, const columns *found,
                               int study)
{
    double at[3] = {0};
    if (!*sheaf_table_cell(table, row, found->axes[0]) && !*sheaf_table_cell(table, row, found->axes[1]) &&
        !*sheaf_table_cell(table, row, found->axes[2]))
        return SHEAF_OK;
    for (int axis = 0; axis < reader->domain->dimensions; axis++)
        SHEAF_CHECK(sheaf_table_number(table, row, found->axes[axis], at + axis));
    const sheaf_status status =
        lgcp_add_point(reader, study, at, found->space < 0 ? NULL : sheaf_table_cell(table, row, found->space));
    return status == SHEAF_OK
               ? status
               : sheaf_fail(status, "%s, line %d: %s", reader->name, table->rows[row].line, sheaf_message());
}

sheaf_status lgcp_read_point_table(const lgcp_reader *reader, char *text)
{
    sheaf_status status = SHEAF_OK;
    sheaf_table table = {0};
    sheaf_names own = {0};
    columns found;
    SHEAF_TRY(sheaf_table_read(reader->name, text, (const char *[]){"x", NULL}, &table));
    SHEAF_TRY(find_columns(reader, &table, &found));
    if (found.study < 0 && table.header.count > reader->domain->dimensions + (found.space >= 0))
        sheaf_say(reader->log, SHEAF_WARNING, "%s has no column \"study\", so all its points are one study",
                  reader->name);
    reader->corpus->omits_empty_studies |= found.study >= 0;
    for (int64_t row = 0; row < table.count; row++) {
        int study = 0;
        SHEAF_TRY(find_study(reader, &table, row, &found, &own, &study));
        SHEAF_TRY(take_point(reader, &table, row, &found, study));
    }
done:
    sheaf_names_release(&own);
    sheaf_table_release(&table);
    return status;
}
