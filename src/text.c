#include "src/text.h"

#include "src/path.h"
#include "src/words.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

sheaf_status sheaf_text_read(const char *name, int64_t most_bytes, char **text)
{
    static const char mark[] = "\ufeff";
    SHEAF_CHECK(SHEAF_NEW(text, most_bytes + 1)); /* pages that stay untouched cost nothing */
    gzFile file = gzopen(name, "rbe");
    if (!file)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, name, "open the file");
    const size_t size = gzfread(*text, 1, (size_t)most_bytes, file);
    int error = Z_OK;
    const char *cause = gzerror(file, &error);
    sheaf_status status = SHEAF_OK;
    if (error != Z_OK)
        status = sheaf_fail(SHEAF_BAD_INPUT, "cannot read the file %s", cause);
    else if (strlen(*text) < size)
        status = sheaf_fail(SHEAF_BAD_INPUT,
                            "%s is not UTF-8 text; if it is UTF-16 or a workbook, save it as UTF-8 text", name);
    else if (size == (size_t)most_bytes)
        status =
            sheaf_fail(SHEAF_BAD_INPUT, "%s is too large: the limit is %s", name, sheaf_bytes_words(most_bytes).text);
    else if (strncmp(*text, mark, strlen(mark)) == 0)
        memmove(*text, *text + strlen(mark), size + 1 - strlen(mark));
    gzclose(file);
    return status;
}

sheaf_status sheaf_text_check_utf8(const char *name, const char *text)
{
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    char *rest = (char *)text, ignored[4096];
    size_t left = strlen(text);
    for (const char *before = NULL; left > 0 && rest != before;) {
        before = rest;
        iconv(converter, &rest, &left, &(char *){ignored}, &(size_t){sizeof ignored});
    }
    iconv_close(converter);
    int line = 1;
    for (; left > 0 && text < rest; text++)
        line += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return left ? sheaf_fail(SHEAF_BAD_INPUT, "%s, line %d: this is not UTF-8; save the file as UTF-8", name, line)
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

bool sheaf_text_number(const char *word, double *value)
{
    const bool typeset = strncmp(word, "\u2212", 3) == 0 || strncmp(word, "\u2013", 3) == 0;
    char plain[64], *end = NULL;
    const int length = snprintf(plain, sizeof plain, "%s%s", typeset ? "-" : "", word + (typeset ? 3 : 0));
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    *value = strtod(plain, &end);
    return length > 0 && end == plain + length && isfinite(*value) && !strpbrk(plain, "xX");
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
