#include "src/tiff_description.h"

#include <stdlib.h>

enum { MOST_AXES = 8 };

/* Those that run over the pages, slowest first. */
typedef struct {
    char letters[MOST_AXES + 1];
    double sizes[MOST_AXES];
    int count;
} page_axes;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : NULL;
}

static double number_after(const char *text, const char *key, double otherwise)
{
    const char *found = after(text, key);
    return found ? strtod(found, NULL) : otherwise;
}

static page_axes imagej_axes(const char *text)
{
    page_axes axes = {
        "TZC",
        {number_after(text, "\nframes=", 1), number_after(text, "\nslices=", 1), number_after(text, "\nchannels=", 1)},
        3};
    if (axes.sizes[0] * axes.sizes[1] * axes.sizes[2] == 1)
        axes.sizes[1] = number_after(text, "\nimages=", 1);
    return axes;
}

static page_axes ome_axes(const char *text, int samples)
{
    const char *order = after(text, " DimensionOrder=\"XY");
    page_axes axes = {.count = 3};
    if (!order || strspn(order, "ZCT") != 3)
        order = "ZCT";
    for (int axis = 0; axis < 3; axis++) {
        char key[] = " Size?=\"";
        *strchr(key, '?') = axes.letters[axis] = order[2 - axis];
        axes.sizes[axis] = ceil(number_after(text, key, 1) / (axes.letters[axis] == 'C' ? samples : 1));
    }
    return axes;
}

static page_axes tifffile_axes(const char *text, int samples)
{
    const char *letters = after(text, "\"axes\": \"");
    char *next = strchr(after(text, "\"shape\": "), '[');
    page_axes axes = {""};
    for (; next && axes.count < MOST_AXES && (*next == '[' || *next == ','); axes.count++)
        axes.sizes[axes.count] = strtod(next + 1, &next);
    axes.count -= samples > 1 || (axes.count > 2 && axes.sizes[axes.count - 1] == 1) ? 3 : 2; /* a page's own */
    snprintf(axes.letters, sizeof axes.letters, "%s", letters ? letters : "");
    return axes;
}

/* With no Z, the fastest axis that is not one of channels stands for the depth. */
static void take_axes(const page_axes *axes, sheaf_tiff_description *description)
{
    sheaf_page_order *order = &description->order;
    for (int axis = axes->count - 1; axis >= 0; axis--) {
        if (!(axes->sizes[axis] > 1))
            continue;
        const sheaf_page_axis found = {(int64_t)fmin(axes->sizes[axis], INT_MAX),
                                       (int64_t)fmin(description->pages, INT_MAX)};
        if (axes->letters[axis] == 'C')
            order->channels = found;
        else if (axes->letters[axis] == 'Z' || order->depth.count == 0)
            order->depth = found;
        description->nested |= description->pages > 1;
        description->pages *= axes->sizes[axis];
    }
}

/* Of the unit whose name starts the text; 0 if it is unknown. */
static double microns_in(const char *text)
{
    static const struct {
        const char *name;
        double microns;
    } units[] = {{"micro", 1}, {"um", 1},    {"\u00b5m", 1},   {"\u03bcm", 1}, {"\\u00B5m", 1}, {"&#181;m", 1},
                 {"nm", 1e-3}, {"pm", 1e-6}, {"\u00c5", 1e-4}, {"mm", 1e3},    {"cm", 1e4},     {"m\"", 1e6}};
    for (int index = 0; text && index < SHEAF_COUNT(units); index++)
        if (starts_with(text, units[index].name))
            return units[index].microns;
    return 0;
}

static double ome_microns(const char *text, char axis)
{
    char size[] = " PhysicalSize?=\"", unit[] = " PhysicalSize?Unit=\"";
    *strchr(size, '?') = *strchr(unit, '?') = axis;
    return number_after(text, size, 0) * (after(text, unit) ? microns_in(after(text, unit)) : 1);
}

static bool names_several_files(const char *text)
{
    const char *first = after(text, " FileName=\"");
    for (const char *name = first; name; name = after(name, " FileName=\""))
        if (strncmp(name, first, strcspn(first, "\"") + 1) != 0)
            return true;
    return false;
}

sheaf_tiff_description sheaf_tiff_description_parse(const char *text, int samples)
{
    const char *image = after(text, "<Image ");
    sheaf_tiff_description description = {.pages = 1, .may_be_bare = !image};
    page_axes axes = {""};
    if (starts_with(text, "ImageJ=")) {
        axes = imagej_axes(text);
        description.spacing[0] = number_after(text, "\nspacing=", after(text, "\nunit=") ? 1 : 0);
        description.microns = microns_in(after(text, "\nunit="));
    } else if (image) {
        axes = ome_axes(text, samples);
        description.nested = after(image, "<Image ");
        description.microns = 1;
        for (int axis = 0; axis < 3; axis++)
            description.spacing[axis] = ome_microns(text, "ZYX"[axis]);
    } else if (after(text, "\"shape\": [")) {
        axes = tifffile_axes(text, samples);
    }
    take_axes(&axes, &description);
    if (image && names_several_files(text)) { /* it counts the pages of them all */
        description.order = (sheaf_page_order){.scattered = description.nested || description.order.channels.count > 0};
        description.pages = 1;
    }
    return description;
}

sheaf_words sheaf_tiff_description_new(int64_t pages, double spacing)
{
    sheaf_words words;
    snprintf(words.text, sizeof words.text, "ImageJ=1.11a\nimages=%lld\nslices=%lld\nunit=micron\nspacing=%.9g\n",
             (long long)pages, (long long)pages, spacing > 0 ? spacing : 1);
    return words;
}

/* Joined hyperstacks follow one another in time. */
static void adapt_imagej(const char *text, const sheaf_tiff_changes *changes, FILE *stream)
{
    static const char *const counts[] = {"images=", "slices=", "frames=", "channels=", "hyperstack="};
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n') {
        bool outdated = false;
        for (int index = 0; index < SHEAF_COUNT(counts); index++)
            outdated |= starts_with(text, counts[index]);
        if (!outdated)
            fprintf(stream, "%.*s\n", (int)strcspn(text, "\n"), text);
    }
    const long long pages = changes->pages, channels = changes->order.channels.count,
                    slices = changes->order.depth.count || !channels ? changes->order.depth.count : pages / channels;
    if (channels * slices > 0 && pages % (channels * slices) == 0)
        fprintf(stream, "images=%lld\nchannels=%lld\nslices=%lld\nframes=%lld\nhyperstack=true\n", pages, channels,
                slices, pages / (channels * slices));
    else
        fprintf(stream, "images=%lld\nslices=%lld\n", pages, pages);
}

static void put_in_xml(const char *text, FILE *stream)
{
    for (; *text; text++)
        fprintf(stream, strchr("&<>\"'", *text) ? "&#%d;" : "%c", *text);
}

static void adapt_ome(const char *text, const sheaf_tiff_changes *changes, FILE *stream)
{
    for (const char *tag = text; *text;) {
        const char *name = strchr(text, '"');
        if (!name || !strchr(name + 1, '"')) {
            fputs(text, stream);
            return;
        }
        const int lead = (int)(++name - text), length = (int)strcspn(name, "\"");
        const char *opening = memrchr(text, '<', (size_t)lead), *key = memrchr(text, ' ', (size_t)lead);
        const bool own_name = length == (int)strlen(changes->old_name) && starts_with(name, changes->old_name);
        tag = opening ? opening : tag;
        key = key ? key : "";
        fprintf(stream, "%.*s", lead, text);
        if (starts_with(key, " BigEndian="))
            fputs("false", stream);
        else if (changes->now_float32 && starts_with(tag, "<Pixels ") && starts_with(key, " Type="))
            fputs("float", stream);
        else if (changes->now_float32 && starts_with(key, " SignificantBits="))
            fputs("32", stream);
        else if (own_name && starts_with(key, " FileName="))
            put_in_xml(changes->name, stream);
        else
            fprintf(stream, "%.*s", length, name);
        fputc('"', stream);
        text = name + length + 1;
    }
}

sheaf_status sheaf_tiff_description_adapt(const char *text, const sheaf_tiff_changes *changes, char **adapted)
{
    size_t size = 0;
    FILE *stream = open_memstream(adapted, &size);
    if (!stream)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    const bool ome = after(text, "<OME");
    if (starts_with(text, "ImageJ=") && !changes->same_pages)
        adapt_imagej(text, changes, stream);
    else if (ome && changes->same_pages)
        adapt_ome(text, changes, stream);
    else if (changes->same_pages || !(ome || after(text, "\"shape\": [")))
        fputs(text, stream);
    return fclose(stream) == 0 ? SHEAF_OK : sheaf_fail(SHEAF_FAILED, "out of host memory");
}
