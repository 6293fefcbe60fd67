#include "src/series.h"
#include "src/tiff_dataset.h"
#include "src/tiff_description.h"
#include "src/words.h"

#include <stdlib.h>

enum { MOST_PAGES = 1 << 24, MOST_MISSING_PAGES = 1 << 20, MOST_SAMPLES = 64, MOST_KINDS = 256 };

/* Of a strip or a tile, which is decompressed whole. */
static const int64_t LARGEST_BLOCK = 2048 * SHEAF_MIB;

typedef struct {
    sheaf_dataset *dataset;
    bool any; /* as for sheaf_dataset_open_any_images */
    int64_t pages;
} opening;

void sheaf_tiff_block_size(TIFF *tiff, int64_t size[2])
{
    uint32_t rows = 0, block_rows = 0, block_columns = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &rows);
    TIFFGetFieldDefaulted(tiff, TIFFIsTiled(tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &block_rows);
    TIFFGetField(tiff, TIFFIsTiled(tiff) ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH, &block_columns);
    size[0] = TIFFIsTiled(tiff) ? block_rows : sheaf_min(block_rows, rows);
    size[1] = block_columns;
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static double bytes_of(const sheaf_tiff_form *form)
{
    return (double)form->rows * form->columns * form->samples * (double)sheaf_type_size(form->type);
}

static sheaf_status read_form(const opening *at, TIFF *tiff, const char *file, sheaf_tiff_form *form)
{
    const uint16_t bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE), format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT),
                   compression = short_tag(tiff, TIFFTAG_COMPRESSION);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &form->rows);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &form->columns);
    form->samples = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL);
    form->planar = form->samples > 1 && short_tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    while (form->type < SHEAF_TYPE_COUNT &&
           (sheaf_tiff_sample_format(form->type) != format || 8 * sheaf_type_size(form->type) != bits))
        form->type++;
    if (form->samples > (at->any ? MOST_SAMPLES : 1) || form->type == SHEAF_TYPE_COUNT)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has pixels of %u x %d bits; %svalues of 8, 16, 32 or 64 bits are wanted",
                          file, form->samples, bits, at->any ? "" : "grey ");
    if (short_tag(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR && compression != COMPRESSION_JPEG)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has YCbCr pixels; save it as RGB", file);
    if (!TIFFIsCODECConfigured(compression))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has TIFF compression %d, which this libtiff lacks", file, compression);
    at->dataset->compressed |= compression != COMPRESSION_NONE;
    return SHEAF_OK;
}

/* Where the pixels start, if the strips are uncompressed and follow one another. */
static sheaf_status find_pixels(sheaf_dataset *dataset, TIFF *tiff, const char *file, struct sheaf_tiff_page *page)
{
    const sheaf_tiff_form *form = &page->form;
    int64_t block[2];
    sheaf_tiff_block_size(tiff, block);
    const int64_t blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const double block_bytes =
        (double)block[0] * (double)block[1] * (double)sheaf_type_size(form->type) * (form->planar ? 1 : form->samples);
    bool plain = short_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE && !TIFFIsTiled(tiff) &&
                 !(form->planar && form->rows % block[0] != 0);
    const double start = (double)TIFFGetStrileOffset(tiff, 0);
    for (uint32_t index = 0; index < blocks; index++) {
        const double offset = (double)TIFFGetStrileOffset(tiff, index);
        if (offset == 0 || offset + (double)TIFFGetStrileByteCount(tiff, index) > (double)page->file_bytes)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short, or still being written", file);
        plain &= offset == start + index * block_bytes;
    }
    if (plain && start + bytes_of(form) > (double)page->file_bytes)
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

/* Makes a failure the page's own, where pages may fail alone. */
static sheaf_status blame(const opening *at, struct sheaf_tiff_page *page, sheaf_status status)
{
    int index = 0;
    if (status != SHEAF_BAD_INPUT || !at->any)
        return status;
    SHEAF_CHECK(sheaf_names_add(&at->dataset->faults, sheaf_message(), &index));
    page->fault = at->dataset->faults.items[index];
    return SHEAF_OK;
}

static sheaf_status add_page(opening *at, struct sheaf_tiff_page page, sheaf_status status)
{
    SHEAF_CHECK(blame(at, &page, status));
    if (at->pages == MOST_PAGES)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d frames", at->dataset->name.text, MOST_PAGES);
    SHEAF_CHECK(SHEAF_GROW(&at->dataset->pages, at->pages));
    at->dataset->pages[at->pages++] = page;
    return SHEAF_OK;
}

static sheaf_status read_description(const opening *at, TIFF *tiff, const char *file,
                                     sheaf_tiff_description *description)
{
    sheaf_dataset *dataset = at->dataset;
    const char *text = "";
    float resolution[2] = {0};
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &resolution[0]);
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &resolution[1]);
    *description = sheaf_tiff_description_parse(text, short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL));
    if (!description->may_be_bare && dataset->source_count > 1) /* OME may count those of all the files */
        description->pages = 1;
    if (description->nested && !at->any)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s is a hyperstack or has several series; save the frames alone as a plain stack", file);
    for (int axis = 1; axis < 3; axis++)
        if (description->may_be_bare && resolution[axis - 1] > 0) /* so not OME, which has its own */
            description->spacing[axis] = 1 / resolution[axis - 1];
    if (at->pages == 0) {
        uint16_t extras = 0, *kinds = NULL;
        TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
        dataset->has_alpha = extras > 0 && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED;
        dataset->order = description->order;
        dataset->microns = description->microns;
        memcpy(dataset->spacing, description->spacing, sizeof dataset->spacing);
    }
    return SHEAF_OK;
}

/* Beyond 4 GiB, ImageJ describes only its first page, and the others follow that one's pixels. So it is too with a file
 * of ImageJ or tifffile that was cut short: they put the other directories at its end. */
static sheaf_status add_undescribed(opening *at, const char *file, int64_t found,
                                    const sheaf_tiff_description *description)
{
    struct sheaf_tiff_page page = at->dataset->pages[at->pages - 1];
    const bool follow = found == 1 && page.pixels > 0 && description->may_be_bare;
    const double bytes = follow ? bytes_of(&page.form) : 0,
                 whole = follow ? floor((double)(page.file_bytes - page.pixels) / bytes) : (double)found;
    sheaf_set_message("%s is cut short: it should have %.0f frames", file, description->pages);
    if (description->pages - whole > MOST_MISSING_PAGES)
        return SHEAF_BAD_INPUT;
    for (int64_t index = found; index < (int64_t)description->pages; index++) {
        page.pixels += (int64_t)bytes;
        SHEAF_CHECK(add_page(at, page, (double)index < whole ? SHEAF_OK : SHEAF_BAD_INPUT));
    }
    return SHEAF_OK;
}

static sheaf_status add_directory(opening *at, TIFF *tiff, const char *file, struct sheaf_tiff_page page)
{
    uint32_t kind = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    if (kind & FILETYPE_REDUCEDIMAGE) /* which is a thumbnail */
        return SHEAF_OK;
    sheaf_status status = read_form(at, tiff, file, &page.form);
    if (status == SHEAF_OK)
        status = find_pixels(at->dataset, tiff, file, &page);
    return add_page(at, page, status);
}

static sheaf_status add_file(opening *at, int source)
{
    sheaf_status status = SHEAF_OK;
    const char *file = at->dataset->sources[source];
    struct stat facts;
    sheaf_tiff_handle handle;
    sheaf_tiff_description description;
    TIFF *tiff = sheaf_tiff_open(file, "rc", &handle);
    if (!tiff)
        return sheaf_path_exists(file) ? add_page(at, (struct sheaf_tiff_page){source}, SHEAF_BAD_INPUT)
                                       : SHEAF_BAD_INPUT;
    if (fstat(handle.descriptor, &facts) != 0)
        SHEAF_TRY(sheaf_fail_errno(SHEAF_BAD_INPUT, file, "read the file"));
    const struct sheaf_tiff_page page = {source, facts.st_size, sheaf_changed_ns(&facts)};
    const int64_t before = at->pages;
    SHEAF_TRY(read_description(at, tiff, file, &description));
    bool last = false;
    do {
        SHEAF_TRY(add_directory(at, tiff, file, page));
        last = TIFFLastDirectory(tiff);
    } while (!last && TIFFReadDirectory(tiff));
    const int64_t found = at->pages - before;
    if (found > 0 && (double)found < description.pages)
        status = add_undescribed(at, file, found, &description);
    else if (!last)
        status = add_page(
            at, page,
            sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged or cut short after %lld frames", file, (long long)found));
done:
    TIFFClose(tiff);
    return status;
}

static bool are_alike(const struct sheaf_tiff_page *a, const struct sheaf_tiff_page *b)
{
    return a->form.rows == b->form.rows && a->form.columns == b->form.columns && a->form.samples == b->form.samples &&
           a->form.planar == b->form.planar && a->form.type == b->form.type;
}

/* The first of the commonest kind. NULL if all are faulty. */
static const struct sheaf_tiff_page *find_usual(const struct sheaf_tiff_page *pages, const struct sheaf_tiff_page *end)
{
    const struct sheaf_tiff_page *kinds[MOST_KINDS + 1] = {0};
    int64_t counts[MOST_KINDS + 1] = {0};
    int best = 0;
    for (const struct sheaf_tiff_page *page = pages; page < end; page++) {
        int kind = 0;
        while (kind < MOST_KINDS && kinds[kind] && !are_alike(page, kinds[kind]))
            kind++;
        if (page->fault || kind == MOST_KINDS)
            continue;
        kinds[kind] = kinds[kind] ? kinds[kind] : page;
        best = ++counts[kind] > counts[best] ? kind : best;
    }
    return kinds[best];
}

static sheaf_shape shape_of(const sheaf_tiff_form *form)
{
    return form->samples == 1 ? (sheaf_shape){2, {form->rows, form->columns}}
           : form->planar     ? (sheaf_shape){3, {form->samples, form->rows, form->columns}}
                              : (sheaf_shape){3, {form->rows, form->columns, form->samples}};
}

static sheaf_status settle_shape(const opening *at)
{
    sheaf_dataset *dataset = at->dataset;
    if (at->pages == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s holds only thumbnails", dataset->name.text);
    const struct sheaf_tiff_page *usual = find_usual(dataset->pages, dataset->pages + at->pages);
    if (!usual)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s", dataset->pages[0].fault);
    const sheaf_shape shape = shape_of(&usual->form);
    for (struct sheaf_tiff_page *page = dataset->pages; page < dataset->pages + at->pages; page++)
        if (!page->fault && !are_alike(page, usual))
            SHEAF_CHECK(blame(at, page,
                              sheaf_fail(SHEAF_BAD_INPUT, "%s has a frame of %s %s, and those of %s are %s %s",
                                         dataset->sources[page->source], sheaf_shape_words(shape_of(&page->form)).text,
                                         sheaf_type_name(page->form.type), dataset->sources[usual->source],
                                         sheaf_shape_words(shape).text, sheaf_type_name(usual->form.type))));
    dataset->type = usual->form.type;
    dataset->sample_axis = shape.rank == 2 ? 0 : usual->form.planar ? 1 : 3;
    dataset->shape = at->pages == 1 && !at->any
                         ? shape
                         : (sheaf_shape){shape.rank + 1, {at->pages, shape.size[0], shape.size[1], shape.size[2]}};
    return SHEAF_OK;
}

static void release(sheaf_dataset *dataset)
{
    free(dataset->pages);
}

static const sheaf_dataset_format format = {sheaf_tiff_dataset_read, sheaf_tiff_dataset_read_bytes, release};

static sheaf_status open_images(char *const *names, int count, bool any, sheaf_dataset **dataset)
{
    SHEAF_CHECK(SHEAF_NEW(dataset, 1));
    opening at = {*dataset, any};
    at.dataset->format = &format;
    SHEAF_CHECK(sheaf_path_format(&at.dataset->name, count > 1 ? "%s and the rest" : "%s", names[0]));
    SHEAF_CHECK(sheaf_series_list(at.dataset, names, count));
    const sheaf_status as_series = sheaf_series_check(at.dataset);
    SHEAF_CHECK(any ? SHEAF_OK : as_series);
    for (int source = 0; source < at.dataset->source_count; source++)
        SHEAF_CHECK(add_file(&at, source));
    return settle_shape(&at);
}

sheaf_status sheaf_dataset_open_images(const char *name, sheaf_dataset **dataset)
{
    return open_images((char *const *)&name, 1, false, dataset);
}

sheaf_status sheaf_dataset_open_any_images(char *const *names, int count, sheaf_dataset **dataset)
{
    return open_images(names, count, true, dataset);
}

bool sheaf_dataset_has_file_per_page(const sheaf_dataset *dataset)
{
    sheaf_names names = {0};
    bool own = dataset->format == &format && dataset->source_count == dataset->shape.size[0];
    for (int source = 0, index = 0; own && source < dataset->source_count; source++)
        own = dataset->pages[source].source == source &&
              sheaf_names_add(&names, sheaf_path_base(dataset->sources[source]), &index) == SHEAF_OK && index == source;
    sheaf_names_release(&names);
    return own;
}
