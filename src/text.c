#include "src/text.h"

#include "src/path.h"
#include "src/words.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

sheaf_status sheaf_text_open(const char *name, sheaf_text_source *source)
{
    *source = (sheaf_text_source){name, gzopen(name, "rbe")};
    return source->file ? SHEAF_OK : sheaf_fail_errno(SHEAF_BAD_INPUT, name, "open the file");
}

void sheaf_text_close(sheaf_text_source *source)
{
    gzclose(source->file);
    source->file = NULL;
}

sheaf_status sheaf_text_take(sheaf_text_source *source, int64_t most_bytes, char *text, bool *ended)
{
    static const char mark[] = "\ufeff";
    const bool at_start = gztell(source->file) == 0;
    const size_t size = gzfread(text, 1, (size_t)most_bytes, source->file);
    int error = Z_OK;
    const char *cause = gzerror(source->file, &error);
    text[size] = '\0';
    *ended = size < (size_t)most_bytes;
    if (error != Z_OK)
        return sheaf_fail(SHEAF_BAD_INPUT, "cannot read the file %s", cause);
    if (strlen(text) < size)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is not UTF-8 text; if it is UTF-16 or a workbook, save it as UTF-8 text",
                          source->name);
    if (at_start && strncmp(text, mark, strlen(mark)) == 0)
        memmove(text, text + strlen(mark), size + 1 - strlen(mark));
    return SHEAF_OK;
}

sheaf_status sheaf_text_read(const char *name, int64_t most_bytes, char **text)
{
    sheaf_text_source source;
    sheaf_status status = SHEAF_OK;
    bool ended = false;
    *text = NULL;
    SHEAF_CHECK(sheaf_text_open(name, &source));
    for (int64_t size = 0; status == SHEAF_OK && !ended && size < most_bytes;) {
        const int64_t room = sheaf_min(sheaf_max(2 * size, 1 << 16), most_bytes);
        status = SHEAF_RESIZE(text, room + 1);
        if (status == SHEAF_OK)
            status = sheaf_text_take(&source, room - size, *text + size, &ended);
        if (status == SHEAF_OK)
            size += (int64_t)strlen(*text + size);
    }
    sheaf_text_close(&source);
    if (status == SHEAF_OK && !ended)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is too large: the limit is %s", name,
                          sheaf_bytes_words(most_bytes).text);
    return status;
}

int sheaf_text_count_lines(const char *text, int64_t bytes)
{
    int lines = 0;
    for (int64_t index = 0; index < bytes; index++)
        lines += (text[index] == '\n') | ((text[index] == '\r') & (text[index + 1] != '\n'));
    return lines;
}

static bool is_ascii(const char *text, size_t length)
{
    unsigned char bits = 0;
    for (size_t index = 0; index < length; index++)
        bits |= (unsigned char)text[index];
    return bits < 0x80;
}

sheaf_status sheaf_text_check_utf8(const char *name, int lines_before, const char *text)
{
    size_t left = strlen(text);
    if (is_ascii(text, left)) /* as a large table of numbers is; iconv would take a seventh of its time */
        return SHEAF_OK;
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    char *rest = (char *)text, ignored[1 << 16]; /* with less room, iconv does its work twice */
    for (const char *before = NULL; left > 0 && rest != before;) {
        before = rest;
        iconv(converter, &rest, &left, &(char *){ignored}, &(size_t){sizeof ignored});
    }
    iconv_close(converter);
    return left ? sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d: this is not UTF-8; save the file as UTF-8", name,
                             lines_before + sheaf_text_count_lines(text, rest - text) + 1)
                : SHEAF_OK;
}

char *sheaf_text_next_line(char **cursor)
{
    char *line = *cursor, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *cursor = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

char *sheaf_text_trim(char *text, const char *marks)
{
    text += strspn(text, marks);
    for (char *end = text + strlen(text); end > text && strchr(marks, end[-1]);)
        *--end = '\0';
    return text;
}

static bool is_plain_number(const char *word, double *value)
{
    char *end = NULL;
    *value = strtod(word, &end);
    return end > word && !*end && isfinite(*value) && !strchr(word, 'x') && !strchr(word, 'X');
}

bool sheaf_text_number(const char *word, double *value)
{
    if (is_plain_number(word, value))
        return true;
    const bool typeset = strncmp(word, "\u2212", 3) == 0 || strncmp(word, "\u2013", 3) == 0;
    char plain[64];
    const int length = snprintf(plain, sizeof plain, "%s%s", typeset ? "-" : "", word + (typeset ? 3 : 0));
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    return length < (int)sizeof plain && is_plain_number(plain, value);
}

bool sheaf_text_is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

bool sheaf_text_truth(const char *word, double *value)
{
    *value = sheaf_text_is_among(word, (const char *[]){"true", "yes", "T", NULL});
    return *value != 0 || sheaf_text_is_among(word, (const char *[]){"false", "no", "F", NULL});
}

int sheaf_text_order_naturally(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}
