/* Sleuth's text: "// Reference=MNI", and for each experiment its names, "// Subjects=N" and rows of three numbers. */
#include "jobs/lgcp/points.h"
#include "src/text.h"
#include "src/words.h"

#include <ctype.h>

typedef struct {
    const lgcp_reader *reader;
    const char *space;
    int study;   /* -1 before the first */
    bool naming; /* a further name would still be that of this study */
    bool parted; /* from it, by an empty line */
    bool empty;  /* of subjects and foci, so that its name may be a title */
    int notes, first_note;
} progress;

/* What follows "KEY =" or "KEY:", or NULL. */
static const char *value_of(const char *comment, const char *key)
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

/* After the "//" that the line starts with, or NULL. */
static const char *comment_of(const char *line)
{
    line += strspn(line, " \t\"");
    return strncmp(line, "//", 2) == 0 ? line + strspn(line, "/ \t") : NULL;
}

static const char *line_after(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + strspn(line, "\r\n");
}

/* A table may have such comments too, but then also a header, and none of Sleuth's keys. */
bool lgcp_is_sleuth(const char *text)
{
    bool commented = false, headed = false;
    for (; *text; text = line_after(text)) {
        const char *comment = comment_of(text);
        if (comment && (value_of(comment, "Reference") || value_of(comment, "Subjects")))
            return true;
        commented |= comment != NULL;
        headed |= !comment && text[strcspn(text, "xX\r\n")] > ' ' && text[strcspn(text, "yY\r\n")] > ' ';
    }
    return commented && !headed;
}

static bool subjects_follow(const char *rest)
{
    for (const char *comment = NULL; (comment = comment_of(rest)); rest = line_after(rest))
        if (value_of(comment, "Subjects"))
            return true;
    return false;
}

static void drop_title(progress *state)
{
    if (state->empty)
        state->reader->corpus->count--, state->study = -1;
    state->empty = state->naming = false;
}

static sheaf_status take_subjects(progress *state, const char *subjects)
{
    if (state->study < 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "the experiment's name must come first");
    double *count = &state->reader->corpus->studies[state->study].subjects;
    if (!isnan(*count))
        return sheaf_fail(SHEAF_BAD_INPUT, "the experiment has its subjects already; is a name missing?");
    state->empty = state->naming = state->parted = false;
    return sheaf_text_number(subjects, count) && *count >= 1
               ? SHEAF_OK
               : sheaf_fail(SHEAF_BAD_INPUT, "\"%.60s\" is not a number of subjects", subjects);
}

/* Within an experiment that has its subjects, a comment names the next only if that has its own. */
static sheaf_status take_comment(progress *state, const char *comment, int line, const char *rest)
{
    lgcp_corpus *corpus = state->reader->corpus;
    const char *reference = value_of(comment, "Reference"), *subjects = value_of(comment, "Subjects");
    sheaf_path publication;
    if (reference) {
        state->space = reference;
        drop_title(state);
        return lgcp_check_space(reference);
    }
    if (subjects)
        return take_subjects(state, subjects);
    if ((state->naming && !state->parted) || !*comment)
        return SHEAF_OK;
    if (state->study >= 0 && !state->parted && !isnan(corpus->studies[state->study].subjects) &&
        !subjects_follow(rest)) {
        state->first_note = state->notes++ ? state->first_note : line;
        return SHEAF_OK;
    }
    drop_title(state);
    state->study = corpus->count;
    state->empty = state->naming = true, state->parted = false;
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
    state->empty = state->naming = state->parted = false;
    return lgcp_add_point(state->reader, state->study, at, state->space);
}

sheaf_status lgcp_read_sleuth(const lgcp_reader *reader, char *text)
{
    progress state = {reader, "", -1};
    int number = 1;
    for (char *line = NULL; (line = sheaf_text_next_line(&text)); number++) {
        line = sheaf_text_trim(line, " \t,;\"\x1a");
        state.parted |= !*line;
        const sheaf_status status = comment_of(line) ? take_comment(&state, comment_of(line), number, text)
                                    : *line          ? take_row(&state, line)
                                                     : SHEAF_OK;
        if (status != SHEAF_OK)
            return sheaf_fail(status, "%s, line %d: %s", reader->name, number, sheaf_message());
    }
    drop_title(&state);
    if (state.notes > 0)
        sheaf_say(reader->log, SHEAF_WARNING,
                  "%s: passed over %d comment%s within experiments, from line %d; an empty line would start a new one",
                  reader->name, state.notes, sheaf_plural(state.notes), state.first_note);
    return SHEAF_OK;
}
