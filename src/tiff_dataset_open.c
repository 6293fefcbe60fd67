#include "src/tiff_dataset.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

enum { MOST_PAGES = 1 << 24 };

/* Of a strip or a tile, which is decompressed whole. */
static const int64_t LARGEST_BLOCK = 2048 * SHEAF_MIB;

static bool has_tiff_ending(const char *name)
{
    return sheaf_path_ends_with(name, ".tif") || sheaf_path_ends_with(name, ".tiff");
}

bool sheaf_names_images(const char *name)
{
    return has_tiff_ending(name) || sheaf_path_is_folder(name) ||
           (!sheaf_path_exists(name) && strpbrk(sheaf_path_base(name), "*?"));
}

/* Runs of digits count as numbers, however many zeros lead them. */
static int by_number(const struct dirent **left, const struct dirent **right)
{
    const char *a = (*left)->d_name, *b = (*right)->d_name;
    while (*a && *b) {
        char *after_a = NULL, *after_b = NULL;
        if (strspn(a, "0123456789") && strspn(b, "0123456789")) {
            const unsigned long long x = strtoull(a, &after_a, 10), y = strtoull(b, &after_b, 10);
            if (x != y)
                return x < y ? -1 : 1;
            a = after_a, b = after_b;
        } else if (*a != *b) {
            break;
        } else {
            a++, b++;
        }
    }
    return *a != *b ? (unsigned char)*a - (unsigned char)*b : strcmp((*left)->d_name, (*right)->d_name);
}

static sheaf_status add_source(sheaf_dataset *dataset, const char *folder, const char *name)
{
    sheaf_path path;
    SHEAF_CHECK(
        sheaf_path_format(&path, "%s%s%s", folder, !*folder || sheaf_path_ends_with(folder, "/") ? "" : "/", name));
    return (dataset->sources[dataset->source_count++] = strdup(path.text))
               ? SHEAF_OK
               : sheaf_fail(SHEAF_FAILED, "out of host memory");
}

static sheaf_status list_sources(sheaf_dataset *dataset)
{
    const char *name = dataset->name.text;
    const bool is_folder = sheaf_path_is_folder(name);
    if (!is_folder && (sheaf_path_exists(name) || !strpbrk(sheaf_path_base(name), "*?"))) {
        SHEAF_CHECK(SHEAF_NEW(&dataset->sources, 1));
        return add_source(dataset, "", name);
    }
    const sheaf_path folder = is_folder ? dataset->name : sheaf_path_folder(name);
    struct dirent **entries = NULL;
    const int count = scandir(folder.text, &entries, NULL, by_number);
    if (count < 0)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, folder.text, "list the folder");
    sheaf_status status = SHEAF_NEW(&dataset->sources, count);
    for (int index = 0; index < count; index++) {
        const char *entry = entries[index]->d_name;
        if (status == SHEAF_OK && has_tiff_ending(entry) &&
            fnmatch(is_folder ? "*" : sheaf_path_base(name), entry, FNM_PERIOD) == 0)
            status = add_source(dataset, folder.text, entry);
        free(entries[index]);
    }
    free(entries);
    if (status == SHEAF_OK && dataset->source_count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, is_folder ? "%s has no TIFF files" : "%s matches no TIFF file", name);
    return status;
}

/* The part of a file's name before its last number. */
static size_t series_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 0 && name[length - 1] != '/' && !strchr("0123456789", name[length - 1]))
        length--;
    while (length > 0 && strchr("0123456789", name[length - 1]))
        length--;
    return length;
}

static bool is_ending(const char *rest)
{
    return strcasecmp(rest, "tif") == 0 || strcasecmp(rest, "tiff") == 0;
}

/* Flats, darks and previews often lie among the projections, and would pass for them. Numbers may differ anywhere in
 * the names, but no letter may. */
static sheaf_status check_one_series(const sheaf_dataset *dataset)
{
    for (int index = 1; index < dataset->source_count; index++) {
        const char *a = sheaf_path_base(dataset->sources[0]), *b = sheaf_path_base(dataset->sources[index]);
        for (;; a++, b++) {
            a += strspn(a, "0123456789.-"), b += strspn(b, "0123456789.-");
            if (*a != *b || is_ending(a))
                break;
        }
        if (!is_ending(a) || !is_ending(b))
            return sheaf_fail(
                SHEAF_BAD_INPUT,
                "%s has more than one series, such as %s and %s; name one with a quoted pattern, as in '%.*s*'",
                dataset->name.text, sheaf_path_base(dataset->sources[0]), sheaf_path_base(dataset->sources[index]),
                (int)series_length(dataset->sources[index]), dataset->sources[index]);
    }
    return SHEAF_OK;
}

void sheaf_tiff_block_size(TIFF *tiff, int64_t size[2])
{
    uint32_t rows = 0, block_rows = 0, block_columns = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &rows);
    TIFFGetFieldDefaulted(tiff, TIFFIsTiled(tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &block_rows);
    TIFFGetField(tiff, TIFFIsTiled(tiff) ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH, &block_columns);
    size[0] = TIFFIsTiled(tiff) ? block_rows : sheaf_min(block_rows, rows);
    size[1] = block_columns;
}

/* The first page sets the size and the type, and the others must have them. */
static sheaf_status check_page(sheaf_dataset *dataset, TIFF *tiff, const char *file)
{
    uint32_t rows = 0, columns = 0;
    uint16_t samples = 0, bits = 0, format = 0, compression = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &columns);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    sheaf_type type = 0;
    while (type < SHEAF_TYPE_COUNT && (sheaf_tiff_sample_format(type) != format || 8 * sheaf_type_size(type) != bits))
        type++;
    if (samples != 1 || type == SHEAF_TYPE_COUNT)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s has pixels of %d x %d bits; grey values of 8, 16, 32 or 64 bits are wanted", file,
                          samples, bits);
    if (!TIFFIsCODECConfigured(compression))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has TIFF compression %d, which this libtiff lacks", file, compression);
    if (dataset->shape.size[0] == 0) {
        dataset->shape = (sheaf_shape){3, {0, rows, columns}};
        dataset->type = type;
    }
    if (rows != dataset->shape.size[1] || columns != dataset->shape.size[2] || type != dataset->type)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has a frame of %u x %u %s, and the first frame of %s is %lld x %lld %s",
                          file, rows, columns, sheaf_type_name(type), dataset->sources[0],
                          (long long)dataset->shape.size[1], (long long)dataset->shape.size[2],
                          sheaf_type_name(dataset->type));
    dataset->compressed |= compression != COMPRESSION_NONE;
    return SHEAF_OK;
}

/* Where the pixels start, if the strips are uncompressed and follow one another. */
static sheaf_status find_pixels(sheaf_dataset *dataset, TIFF *tiff, const char *file, struct sheaf_tiff_page *page)
{
    uint16_t compression = 0;
    int64_t block[2];
    sheaf_tiff_block_size(tiff, block);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    const int64_t size = sheaf_type_size(dataset->type),
                  blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const double block_bytes = (double)block[0] * (double)block[1] * (double)size;
    bool plain = compression == COMPRESSION_NONE && !TIFFIsTiled(tiff);
    const double start = (double)TIFFGetStrileOffset(tiff, 0);
    for (uint32_t index = 0; index < blocks; index++) {
        const double offset = (double)TIFFGetStrileOffset(tiff, index);
        if (offset == 0 || offset + (double)TIFFGetStrileByteCount(tiff, index) > (double)page->file_bytes)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short, or still being written", file);
        plain &= offset == start + index * block_bytes;
    }
    if (plain && start + (double)dataset->shape.size[1] * (double)dataset->shape.size[2] * (double)size >
                     (double)page->file_bytes)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short, or still being written", file);
    if (!plain && block_bytes > (double)LARGEST_BLOCK)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has strips or tiles of more than 2 GiB", file);
    if (!plain)
        dataset->chunk = (sheaf_shape){
            3, {1, sheaf_max(dataset->chunk.size[1], block[0]), sheaf_max(dataset->chunk.size[2], block[1])}};
    page->pixels = plain ? (int64_t)start : 0;
    page->directory = (int64_t)TIFFCurrentDirOffset(tiff);
    page->swapped = TIFFIsByteSwapped(tiff);
    return SHEAF_OK;
}

static sheaf_status add_page(sheaf_dataset *dataset, struct sheaf_tiff_page page)
{
    int64_t *count = &dataset->shape.size[0];
    if (*count == MOST_PAGES)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d frames", dataset->name.text, MOST_PAGES);
    if ((*count & (*count - 1)) == 0) { /* full at each power of two */
        void *grown = reallocarray(dataset->pages, (size_t)sheaf_max(2 * *count, 1), sizeof page);
        if (!grown)
            return sheaf_fail(SHEAF_FAILED, "out of host memory");
        dataset->pages = grown;
    }
    dataset->pages[(*count)++] = page;
    return SHEAF_OK;
}

/* A number in a description by ImageJ or OME, or else 1. */
static int64_t described(const char *description, const char *key)
{
    const char *found = strstr(description, key);
    return found ? strtoll(found + strlen(key), NULL, 10) : 1;
}

/* ImageJ and OME can interleave channels and times. Beyond 4 GiB, ImageJ describes only its first page, and the others
 * follow that one's pixels. */
static sheaf_status follow_description(sheaf_dataset *dataset, TIFF *tiff, const char *file,
                                       struct sheaf_tiff_page page)
{
    const char *text = NULL;
    if (!TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text))
        return SHEAF_OK;
    const bool imagej = strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0;
    const int axes = (described(text, imagej ? "\nchannels=" : " SizeC=\"") > 1) +
                     (described(text, imagej ? "\nslices=" : " SizeZ=\"") > 1) +
                     (described(text, imagej ? "\nframes=" : " SizeT=\"") > 1);
    if (axes > 1)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is a hyperstack; save one channel and one time of it as a plain stack",
                          file);
    const int64_t bytes = dataset->shape.size[1] * dataset->shape.size[2] * sheaf_type_size(dataset->type);
    for (int64_t more = imagej && TIFFLastDirectory(tiff) ? described(text, "\nimages=") - 1 : 0; more > 0; more--) {
        if (page.pixels == 0 || page.pixels + 2 * bytes > page.file_bytes)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short: it lacks %lld of its images", file, (long long)more);
        page.pixels += bytes;
        SHEAF_CHECK(add_page(dataset, page));
    }
    return SHEAF_OK;
}

static sheaf_status add_file(sheaf_dataset *dataset, int source)
{
    sheaf_status status = SHEAF_OK;
    const char *file = dataset->sources[source];
    struct stat facts;
    int descriptor = -1;
    TIFF *tiff = sheaf_tiff_open(file, "rc", &descriptor);
    if (!tiff)
        return SHEAF_BAD_INPUT;
    if (fstat(descriptor, &facts) != 0)
        SHEAF_TRY(sheaf_fail_errno(SHEAF_BAD_INPUT, file, "read the file"));
    for (bool first = true;; first = false) {
        struct sheaf_tiff_page page = {source, facts.st_size, sheaf_changed_ns(&facts)};
        uint32_t kind = 0;
        TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
        if (!(kind & FILETYPE_REDUCEDIMAGE)) { /* which is a thumbnail */
            SHEAF_TRY(check_page(dataset, tiff, file));
            SHEAF_TRY(find_pixels(dataset, tiff, file, &page));
            SHEAF_TRY(add_page(dataset, page));
            SHEAF_TRY(first ? follow_description(dataset, tiff, file, page) : SHEAF_OK);
        }
        if (TIFFLastDirectory(tiff))
            break;
        if (!TIFFReadDirectory(tiff))
            SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged or cut short after %lld frames", file,
                                 (long long)dataset->shape.size[0]));
    }
done:
    TIFFClose(tiff);
    return status;
}

static void release(sheaf_dataset *dataset)
{
    free(dataset->pages);
}

static const sheaf_dataset_format format = {sheaf_tiff_dataset_read, sheaf_tiff_dataset_read_bytes, release};

sheaf_status sheaf_dataset_open_images(const char *name, sheaf_dataset **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_dataset *dataset = *result;
    dataset->format = &format;
    SHEAF_CHECK(sheaf_path_format(&dataset->name, "%s", name));
    SHEAF_CHECK(list_sources(dataset));
    if (sheaf_path_is_folder(name))
        SHEAF_CHECK(check_one_series(dataset));
    for (int source = 0; source < dataset->source_count; source++)
        SHEAF_CHECK(add_file(dataset, source));
    const int64_t *size = dataset->shape.size;
    if (size[0] == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s holds only thumbnails", name);
    if (size[0] == 1)
        dataset->shape = (sheaf_shape){2, {size[1], size[2]}};
    return SHEAF_OK;
}
