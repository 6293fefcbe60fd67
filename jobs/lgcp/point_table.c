/* Points as a table: under a header, or as bare coordinates with the study last. */
#include "jobs/lgcp/points.h"
#include "src/text.h"

typedef struct {
    int axes[3], study, publication, space, subjects;
    const char *stated_space; /* in the heading of x, or NULL */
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

static sheaf_status count_labels(const sheaf_table *table, int column, int *count)
{
    sheaf_status status = SHEAF_OK;
    sheaf_names labels = {0};
    for (int64_t row = 0; row < table->count && labels.count <= LGCP_MOST_STUDIES && status == SHEAF_OK; row++)
        status = sheaf_names_add(&labels, sheaf_table_label(table, row, column).text, NULL);
    *count = labels.count;
    sheaf_names_release(&labels);
    return status;
}

/* Without a column "study", the others that could be it must agree. An "id" that never repeats is the point's. */
static sheaf_status find_study_column(const lgcp_reader *reader, const sheaf_table *table, int *chosen)
{
    int studies = 0;
    SHEAF_CHECK(sheaf_table_find_named(table, "study", chosen));
    if (*chosen >= 0)
        return SHEAF_OK;
    for (const char *const *heading = lgcp_study_headings; *heading; heading++) {
        int column = -1, count = 0;
        SHEAF_CHECK(sheaf_table_find_named(table, *heading, &column));
        SHEAF_CHECK(column < 0 ? SHEAF_OK : count_labels(table, column, &count));
        if (column < 0 || (strcmp(*heading, "id") == 0 && count >= sheaf_min(table->count, LGCP_MOST_STUDIES)))
            continue;
        if (*chosen >= 0 && count != studies)
            return sheaf_fail(
                SHEAF_BAD_INPUT, "%s: column \"%s\" makes %d studies, and \"%s\" %d; name the right one \"study\"",
                reader->name, sheaf_table_name(table, *chosen), studies, sheaf_table_name(table, column), count);
        *chosen = *chosen < 0 ? column : *chosen;
        studies = count;
    }
    if (*chosen >= 0)
        sheaf_say(reader->log, SHEAF_NOTE, "%s: column \"%s\" is taken to name the studies", reader->name,
                  sheaf_table_name(table, *chosen));
    return SHEAF_OK;
}

static sheaf_status find_columns(const lgcp_reader *reader, const sheaf_table *table, columns *found)
{
    if (!table->headed)
        return find_bare_columns(reader, table, found);
    for (int axis = 0; axis < 3; axis++) {
        const char name[] = {(char)('x' + axis), 0};
        SHEAF_CHECK(sheaf_table_find_named(table, name, found->axes + axis));
        if ((found->axes[axis] >= 0) != (axis < reader->domain->dimensions))
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has %s column \"%s\", and the mask or window has %d dimensions",
                              reader->name, found->axes[axis] < 0 ? "no" : "a", name, reader->domain->dimensions);
    }
    const char *unit = sheaf_table_name(table, found->axes[0]);
    found->stated_space = strcasestr(unit, "MNI")                                     ? "MNI"
                          : strcasestr(unit, "(tal") || strcasestr(unit, "talairach") ? "Talairach"
                                                                                      : NULL;
    SHEAF_CHECK(find_study_column(reader, table, &found->study));
    SHEAF_CHECK(sheaf_table_find(table, lgcp_publication_headings, &found->publication));
    SHEAF_CHECK(sheaf_table_find_named(table, "subjects", &found->subjects));
    return sheaf_table_find(table,
                            (const char *[]){"space", "coordinate space", "coordinate_space", "reference space", NULL},
                            &found->space);
}

static sheaf_status take_subjects(const sheaf_table *table, int64_t row, int column, lgcp_study *study)
{
    double subjects = 0;
    if (!*sheaf_table_value(table, row, column))
        return SHEAF_OK;
    SHEAF_CHECK(sheaf_table_number(table, row, column, &subjects));
    if (subjects < 1 || (!isnan(study->subjects) && subjects != study->subjects))
        return sheaf_fail_in_row(table, row, ": study \"%s\" has %g subjects; one number above 0 is wanted",
                                 study->name, subjects);
    study->subjects = subjects;
    return SHEAF_OK;
}

/* `own` names the file's studies so far. */
static sheaf_status find_study(const lgcp_reader *reader, const sheaf_table *table, int64_t row, const columns *found,
                               sheaf_names *own, int *study)
{
    lgcp_corpus *corpus = reader->corpus;
    const sheaf_path label =
                         found->study < 0 ? sheaf_path_stem(reader->name) : sheaf_table_label(table, row, found->study),
                     source = sheaf_table_label(table, row, found->publication);
    const char *name = label.text, *publication = source.text;
    const int known = own->count;
    sheaf_path alone; /* studies of two files are not one publication for having one number */
    if (!*name)
        return sheaf_fail_in_row(table, row, ": the study is not named");
    SHEAF_CHECK(sheaf_names_add(own, name, study));
    *study += corpus->count - known;
    if (own->count == known && *publication &&
        strcmp(publication, corpus->publications.items[corpus->studies[*study].publication]) != 0)
        return sheaf_fail_in_row(
            table, row, ": study \"%s\" had another publication before; each study needs a name of its own", name);
    if (own->count == known)
        return SHEAF_OK;
    SHEAF_CHECK(corpus->file_count > 1 ? sheaf_path_format(&alone, "%d:%s", reader->file + 1, name)
                                       : sheaf_path_format(&alone, "%s", name));
    return lgcp_add_study(corpus, reader->file, name, *publication ? publication : alone.text);
}

/* A row with no coordinates at all lists a study with no points. */
static sheaf_status take_point(const lgcp_reader *reader, const sheaf_table *table, int64_t row, const columns *found,
                               int study)
{
    double at[3] = {0};
    if (!*sheaf_table_value(table, row, found->axes[0]) && !*sheaf_table_value(table, row, found->axes[1]) &&
        !*sheaf_table_value(table, row, found->axes[2]))
        return SHEAF_OK;
    for (int axis = 0; axis < reader->domain->dimensions; axis++)
        SHEAF_CHECK(sheaf_table_number(table, row, found->axes[axis], at + axis));
    const sheaf_status status = lgcp_add_point(
        reader, study, at, found->space < 0 ? found->stated_space : sheaf_table_value(table, row, found->space));
    return status == SHEAF_OK
               ? status
               : sheaf_fail(status, "%s, line %d: %s", reader->name, table->rows[row].line, sheaf_message());
}

/* A footnote or a row of sums would pass for a study, and dilute the others. */
static void doubt_last_row(const lgcp_reader *reader, const sheaf_table *table, const columns *found)
{
    const int64_t last = table->count - 1;
    const char *name = sheaf_table_value(table, last, found->study);
    if (*name && (table->rows[last].count == 1 || sheaf_table_names_sum(name)))
        sheaf_say(reader->log, SHEAF_WARNING,
                  "%s, line %d: \"%.60s\" is taken for a study; remove it if it is a note or a sum", reader->name,
                  table->rows[last].line, name);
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
    if (reader->domain->dimensions == 3 && found.space < 0 && !found.stated_space && reader->options->space < 0 &&
        !reader->options->grid.count)
        sheaf_say(reader->log, SHEAF_NOTE, "%s names no space, so its points are taken to be in the mask's",
                  reader->name);
    reader->corpus->omits_empty_studies |= found.study >= 0;
    for (int64_t row = 0; row < table.count; row++) {
        int study = 0;
        SHEAF_TRY(find_study(reader, &table, row, &found, &own, &study));
        SHEAF_TRY(take_subjects(&table, row, found.subjects, reader->corpus->studies + study));
        SHEAF_TRY(take_point(reader, &table, row, &found, study));
    }
    if (table.count > 0)
        doubt_last_row(reader, &table, &found);
done:
    sheaf_names_release(&own);
    sheaf_table_release(&table);
    return status;
}
