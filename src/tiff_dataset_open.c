#include "src/series.h"
#include "src/tiff_dataset.h"

#include <stdlib.h>

enum { MOST_PAGES = 1 << 24 };

/* Of a strip or a tile, which is decompressed whole. */
static const int64_t LARGEST_BLOCK = 2048 * SHEAF_MIB;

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

/* The number after `key`, or else 1. */
static double described(const char *description, const char *key)
{
    const char *found = strstr(description, key);
    return found ? strtod(found + strlen(key), NULL) : 1;
}

/* ImageJ, OME and tifffile say how many pages a file should have, and can interleave channels, times or series in them.
 */
static sheaf_status read_description(TIFF *tiff, const char *file, bool alone, double *pages)
{
    const char *text = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    const char *shape = strstr(text, "\"shape\": ["), *image = strstr(text, "<Image ");
    double sizes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    int count = 3, axes = image && strstr(image + 1, "<Image ") ? 2 : 0;
    if (strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0) {
        sizes[0] = described(text, "\nchannels="), sizes[1] = described(text, "\nslices="),
        sizes[2] = described(text, "\nframes=");
        if (sizes[0] * sizes[1] * sizes[2] == 1)
            sizes[0] = described(text, "\nimages=");
    } else if (image) {
        sizes[0] = described(text, " SizeC=\""), sizes[1] = described(text, " SizeZ=\""),
        sizes[2] = described(text, " SizeT=\"");
    } else if (shape) {
        char *next = strchr(shape, '[');
        for (count = 0; count < SHEAF_COUNT(sizes) && (*next == '[' || *next == ','); count++)
            sizes[count] = strtod(next + 1, &next);
        count -= count > 2 && sizes[count - 1] == 1 ? 3 : 2; /* a page's own axes */
    }
    *pages = 1;
    for (int index = 0; index < count; index++) {
        *pages *= sizes[index];
        axes += sizes[index] > 1;
    }
    if (image && !alone) /* OME counts those of all the files */
        *pages = 1;
    return axes > 1
               ? sheaf_fail(SHEAF_BAD_INPUT,
                            "%s is a hyperstack or has several series; save the frames alone as a plain stack", file)
               : SHEAF_OK;
}

/* Beyond 4 GiB, ImageJ describes only its first page, and the others follow that one's pixels. */
static sheaf_status add_undescribed(sheaf_dataset *dataset, const char *file, int64_t found, double declared)
{
    const int64_t bytes = dataset->shape.size[1] * dataset->shape.size[2] * sheaf_type_size(dataset->type);
    struct sheaf_tiff_page page = dataset->pages[dataset->shape.size[0] - 1];
    if (found > 1 || page.pixels == 0 || (double)page.pixels + declared * (double)bytes > (double)page.file_bytes)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short: it should have %.0f frames", file, declared);
    for (int64_t index = 1; index < (int64_t)declared; index++) {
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
    const int64_t before = dataset->shape.size[0];
    double declared = 1;
    SHEAF_TRY(read_description(tiff, file, dataset->source_count == 1, &declared));
    for (;;) {
        struct sheaf_tiff_page page = {source, facts.st_size, sheaf_changed_ns(&facts)};
        uint32_t kind = 0;
        TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
        if (!(kind & FILETYPE_REDUCEDIMAGE)) { /* which is a thumbnail */
            SHEAF_TRY(check_page(dataset, tiff, file));
            SHEAF_TRY(find_pixels(dataset, tiff, file, &page));
            SHEAF_TRY(add_page(dataset, page));
        }
        if (TIFFLastDirectory(tiff))
            break;
        if (!TIFFReadDirectory(tiff))
            SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged or cut short after %lld frames", file,
                                 (long long)dataset->shape.size[0]));
    }
    const int64_t found = dataset->shape.size[0] - before;
    if (found > 0 && (double)found < declared)
        status = add_undescribed(dataset, file, found, declared);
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
    SHEAF_CHECK(sheaf_series_list(dataset));
    for (int source = 0; source < dataset->source_count; source++)
        SHEAF_CHECK(add_file(dataset, source));
    const int64_t *size = dataset->shape.size;
    if (size[0] == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s holds only thumbnails", name);
    if (size[0] == 1)
        dataset->shape = (sheaf_shape){2, {size[1], size[2]}};
    return SHEAF_OK;
}
