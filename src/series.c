#include "src/series.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_NUMBERS = NAME_MAX / 2 + 1 };

/* A file's name without its ending, taken apart. */
typedef struct {
    char skeleton[NAME_MAX + 1]; /* with a slash for each number */
    double numbers[MOST_NUMBERS];
    int count;
} parts;

static bool is_pattern(const char *name)
{
    return !sheaf_path_exists(name) && strpbrk(sheaf_path_base(name), "*?[") && !strstr(name, ":/");
}

bool sheaf_names_images(const char *name)
{
    return sheaf_path_is_tiff(name) || sheaf_path_is_folder(name) || is_pattern(name);
}

/* Files may be named by their angle. A dash is a minus unless it joins the number to a word or to another. */
static parts parts_of(const char *name)
{
    parts found = {0};
    const char *dot = strrchr(name, '.'), *end = dot && dot - name < NAME_MAX ? dot : name;
    for (const char *next = name; next < end;) {
        const bool minus = *next == '-' && (next == name || !isalnum((unsigned char)next[-1]));
        size_t length = strspn(next + minus, "0123456789");
        if (length == 0) {
            found.skeleton[strlen(found.skeleton)] = *next++;
            continue;
        }
        length += minus;
        if (next[length] == '.' && isdigit((unsigned char)next[length + 1]))
            length += 1 + strspn(next + length + 1, "0123456789");
        char digits[NAME_MAX + 1];
        snprintf(digits, sizeof digits, "%.*s", (int)length, next);
        found.numbers[found.count++] = strtod(digits, NULL);
        found.skeleton[strlen(found.skeleton)] = '/';
        next += length;
    }
    return found;
}

static int by_numbers(const void *left, const void *right)
{
    const parts a = parts_of(sheaf_path_base(*(char *const *)left)),
                b = parts_of(sheaf_path_base(*(char *const *)right));
    int order = strcmp(a.skeleton, b.skeleton);
    for (int index = 0; order == 0 && index < a.count; index++)
        order = (a.numbers[index] > b.numbers[index]) - (a.numbers[index] < b.numbers[index]);
    return order ? order : strcmp(*(char *const *)left, *(char *const *)right);
}

static const char *name_of(const sheaf_dataset *dataset, int source)
{
    return sheaf_path_base(dataset->sources[source]);
}

static sheaf_status check_skeletons(const sheaf_dataset *dataset)
{
    const int middle = dataset->source_count / 2; /* which is likely of the longest series */
    const parts usual = parts_of(name_of(dataset, middle));
    for (int source = 0; source < dataset->source_count; source++) {
        const parts own = parts_of(name_of(dataset, source));
        if (strcmp(own.skeleton, usual.skeleton) != 0)
            return sheaf_fail(SHEAF_BAD_INPUT,
                              "%s: %s is not of the series of %s; move it away, or name the series with a quoted "
                              "pattern such as '%s/%.*s[0-9]*'",
                              dataset->name.text, name_of(dataset, source), name_of(dataset, middle),
                              sheaf_path_folder(dataset->sources[0]).text, (int)strcspn(usual.skeleton, "/"),
                              usual.skeleton);
    }
    return SHEAF_OK;
}

/* Some number in the names must rise from file to file, and should do so evenly. */
static sheaf_status check_numbering(sheaf_dataset *dataset)
{
    int rising[MOST_NUMBERS] = {0}, even[MOST_NUMBERS] = {0}; /* up to which file each does */
    const parts first = parts_of(name_of(dataset, 0)), second = parts_of(name_of(dataset, 1));
    parts before = first;
    int furthest = 0, furthest_even = 0;
    for (int source = 1; source < dataset->source_count; source++) {
        const parts own = parts_of(name_of(dataset, source));
        for (int index = 0; index < own.count; index++) {
            const double step = own.numbers[index] - before.numbers[index],
                         usual = second.numbers[index] - first.numbers[index];
            if (rising[index] == source - 1 && step > 0)
                furthest = rising[index] = source;
            if (even[index] == source - 1 && fabs(step - usual) < 0.4 * usual)
                furthest_even = even[index] = source;
        }
        if (furthest < source)
            return sheaf_fail(
                SHEAF_BAD_INPUT,
                "%s: the numbering repeats or starts again from %s to %s; name one series with a quoted pattern",
                dataset->name.text, name_of(dataset, source - 1), name_of(dataset, source));
        before = own;
    }
    dataset->first_gap = furthest_even + 1 < dataset->source_count ? furthest_even + 1 : 0;
    return SHEAF_OK;
}

static sheaf_status add_source(sheaf_dataset *dataset, const char *folder, const char *name)
{
    sheaf_path path;
    SHEAF_CHECK(SHEAF_GROW(&dataset->sources, dataset->source_count));
    SHEAF_CHECK(
        sheaf_path_format(&path, "%s%s%s", folder, !*folder || sheaf_path_ends_with(folder, "/") ? "" : "/", name));
    return (dataset->sources[dataset->source_count++] = strdup(path.text))
               ? SHEAF_OK
               : sheaf_fail(SHEAF_FAILED, "out of host memory");
}

static sheaf_status add_matches(sheaf_dataset *dataset, const char *folder, const char *pattern)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, folder, "list the folder");
    sheaf_status status = SHEAF_OK;
    for (int index = 0; index < count; index++) {
        const char *entry = entries[index]->d_name;
        if (status == SHEAF_OK && sheaf_path_is_tiff(entry) && fnmatch(pattern, entry, FNM_PERIOD) == 0)
            status = add_source(dataset, folder, entry);
        free(entries[index]);
    }
    free(entries);
    return status;
}

static sheaf_status add_name(sheaf_dataset *dataset, const char *name)
{
    const bool is_folder = sheaf_path_is_folder(name);
    const int before = dataset->source_count;
    if (!is_folder && !is_pattern(name))
        return add_source(dataset, "", name);
    SHEAF_CHECK(is_folder ? add_matches(dataset, name, "*")
                          : add_matches(dataset, sheaf_path_folder(name).text, sheaf_path_base(name)));
    if (dataset->source_count == before)
        return sheaf_fail(SHEAF_BAD_INPUT, is_folder ? "%s has no TIFF files" : "%s matches no TIFF file", name);
    return SHEAF_OK;
}

static bool is_one_series(const sheaf_dataset *dataset)
{
    const parts first = parts_of(name_of(dataset, 0));
    const sheaf_path folder = sheaf_path_folder(dataset->sources[0]);
    bool alike = true;
    for (int source = 1; alike && source < dataset->source_count; source++)
        alike = strcmp(parts_of(name_of(dataset, source)).skeleton, first.skeleton) == 0 &&
                strcmp(sheaf_path_folder(dataset->sources[source]).text, folder.text) == 0;
    return alike;
}

static void sort_from(sheaf_dataset *dataset, int first)
{
    qsort(dataset->sources + first, (size_t)(dataset->source_count - first), sizeof *dataset->sources, by_numbers);
}

sheaf_status sheaf_series_list(sheaf_dataset *dataset, char *const *names, int count)
{
    for (int index = 0; index < count; index++) {
        const int first = dataset->source_count;
        SHEAF_CHECK(add_name(dataset, names[index]));
        sort_from(dataset, first);
    }
    if (count > 1 && is_one_series(dataset)) /* a shell puts 10 before 2 */
        sort_from(dataset, 0);
    return SHEAF_OK;
}

sheaf_status sheaf_series_check(sheaf_dataset *dataset)
{
    if (dataset->source_count == 1)
        return SHEAF_OK;
    SHEAF_CHECK(check_skeletons(dataset));
    return check_numbering(dataset);
}
