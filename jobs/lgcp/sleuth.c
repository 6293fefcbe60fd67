/* Sleuth's text: "// Reference=MNI", and for each experiment its names, "// Subjects=N" and rows of three numbers. */
#include "jobs/lgcp/points.h"
#include "src/text.h"

#include <ctype.h>

typedef struct {
    const lgcp_reader *reader;
    const char *space;
    int study;   /* -1 before the first */
    bool naming; /* a further name would still be that of this study */
} progress;

/* What follows "KEY =" or "KEY:", or NULL. */
static char *value_of(char *comment, const char *key)
{
    if (strncasecmp(comment, key, strlen(key)) != 0)
        return NULL;
    comment += strlen(key);
    comment += strspn(comment, " \t");
    return *comment == '=' || *comment == ':' ? comment + 1 + strspn(comment + 1, " \t") : NULL;
}

/* Of "Author, year: contrast", up to the mark after the year. */
static size_t publication_length(const char *name)
{
    const char *year = name;
    while (*year && strspn(year, "0123456789") != 4)
        year++;
    year = *year ? year : name;
    size_t length = (size_t)(year - name) + strcspn(year, ":;");
    while (length > 1 && isspace((unsigned char)name[length - 1]))
        length--;
    return length;
}

static sheaf_status take_comment(progress *state, char *comment)
{
    lgcp_corpus *corpus = state->reader->corpus;
    const char *reference = value_of(comment, "Reference"), *subjects = value_of(comment, "Subjects");
    sheaf_path publication;
    if (reference) {
        state->space = reference;
        if (state->naming && state->study == corpus->count - 1 && state->study >= 0) /* a title */
            corpus->count--, state->study = -1;
        state->naming = false;
        return lgcp_check_space(reference);
    }
    if (subjects) {
        state->naming = false;
        if (state->study < 0)
            return sheaf_fail(SHEAF_BAD_INPUT, "the experiment's name must come first");
        return sheaf_text_number(subjects, &corpus->studies[state->study].subjects)
                   ? SHEAF_OK
                   : sheaf_fail(SHEAF_BAD_INPUT, "\"%.60s\" is not a number of subjects", subjects);
    }
    if (state->naming || !*comment)
        return SHEAF_OK;
    *state = (progress){state->reader, state->space, corpus->count, true};
    SHEAF_CHECK(sheaf_path_format(&publication, "%.*s", (int)publication_length(comment), comment));
    return lgcp_add_study(corpus, state->reader->file, comment, publication.text);
}

/* A comma parts the numbers only where nothing else does. */
static sheaf_status take_row(progress *state, char *line)
{
    const char *marks = strpbrk(line, " \t;") ? " \t;" : ",";
    double at[3];
    int count = 0;
    for (char *rest = NULL, *word = strtok_r(line, marks, &rest); word; word = strtok_r(NULL, marks, &rest), count++)
        if (!sheaf_text_number(word = sheaf_text_trim(word, ",\""), at + sheaf_min(count, 2)))
            return state->study < 0 && count == 0
                       ? SHEAF_OK
                       : sheaf_fail(SHEAF_BAD_INPUT, "\"%.60s\" is not a number", word); /* or a title */
    if (count != 3)
        return sheaf_fail(SHEAF_BAD_INPUT, "a focus has 3 numbers, and this has %d", count);
    if (state->study < 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "a focus comes before any experiment's name");
    state->naming = false;
    return lgcp_add_point(state->reader, state->study, at, state->space);
}

sheaf_status lgcp_read_sleuth(const lgcp_reader *reader, char *text)
{
    progress state = {reader, "", -1};
    int number = 1;
    for (char *line = NULL; (line = sheaf_text_next_line(&text)); number++) {
        line = sheaf_text_trim(line, " \t,;\"\x1a");
        const sheaf_status status = strncmp(line, "//", 2) == 0 ? take_comment(&state, line + strspn(line, "/ \t"))
                                    : *line                     ? take_row(&state, line)
                                                                : SHEAF_OK;
        if (status != SHEAF_OK)
            return sheaf_fail(status, "%s, line %d: %s", reader->name, number, sheaf_message());
    }
    return SHEAF_OK;
}
