#include "src/tiff.h"

#include "src/tiff_dataset.h"
#include "src/tiff_description.h"

#include <stdlib.h>
#include <unistd.h>

/* ImageJ's notes are in the byte order of their file, and its table of their lengths is of no type that is copied. */
enum { IMAGEJ_NOTES = 50839, FIRST_PIXEL = 16 };

static void copy_colours(TIFF *tiff, TIFF *model, bool same_type)
{
    uint16_t colours = 0, extras = 0, *kinds = NULL, *map[3] = {0};
    TIFFGetField(model, TIFFTAG_PHOTOMETRIC, &colours);
    if (TIFFGetField(model, TIFFTAG_EXTRASAMPLES, &extras, &kinds))
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extras, kinds);
    if (same_type && TIFFGetField(model, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        TIFFSetField(tiff, TIFFTAG_COLORMAP, map[0], map[1], map[2]);
    if (colours != PHOTOMETRIC_PALETTE || map[0])
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, colours == PHOTOMETRIC_YCBCR ? PHOTOMETRIC_RGB : colours);
}

static void copy_resolution(TIFF *tiff, TIFF *model)
{
    float resolution = 0;
    uint16_t setting = 0;
    for (uint32_t tag = TIFFTAG_XRESOLUTION; tag <= TIFFTAG_YRESOLUTION; tag++)
        if (TIFFGetField(model, tag, &resolution))
            TIFFSetField(tiff, tag, resolution);
    if (TIFFGetField(model, TIFFTAG_RESOLUTIONUNIT, &setting))
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, setting);
    if (TIFFGetField(model, TIFFTAG_ORIENTATION, &setting))
        TIFFSetField(tiff, TIFFTAG_ORIENTATION, setting);
}

/* Electron microscopes keep their calibration in tags of their own. */
static void copy_private_text(TIFF *tiff, TIFF *model)
{
    for (int index = 0; index < TIFFGetTagListCount(model); index++) {
        const uint32_t tag = TIFFGetTagListEntry(model, index);
        const TIFFField *field = TIFFFieldWithTag(model, tag);
        const TIFFFieldInfo own = {tag,          TIFF_VARIABLE2, TIFF_VARIABLE2, TIFFFieldDataType(field),
                                   FIELD_CUSTOM, true,           true,           "private"};
        uint32_t count = 0;
        void *bytes = NULL;
        if (TIFFFieldIsAnonymous(field) && TIFFDataWidth(own.field_type) == 1 && tag != IMAGEJ_NOTES &&
            TIFFGetField(model, tag, &count, &bytes) && TIFFMergeFieldInfo(tiff, &own, 1) == 0)
            TIFFSetField(tiff, tag, count, bytes);
    }
}

static bool has_same_pages(const sheaf_tiff_plan *plan, const struct sheaf_tiff_page *model)
{
    int64_t pages = 0;
    const struct sheaf_tiff_page *all = plan->model->pages, *end = all + plan->model->shape.size[0];
    for (const struct sheaf_tiff_page *page = all + plan->first_page; page < end && page->source == model->source;
         page++)
        pages++;
    return pages == plan->shape.size[0] && (plan->first_page == 0 || all[plan->first_page - 1].source != model->source);
}

static sheaf_status copy_description(TIFF *tiff, TIFF *model, const sheaf_tiff_plan *plan,
                                     const struct sheaf_tiff_page *page)
{
    const sheaf_tiff_changes changes = {sheaf_path_base(plan->model->sources[page->source]),
                                        sheaf_path_base(plan->final_name),
                                        plan->shape.size[0],
                                        plan->model->order,
                                        has_same_pages(plan, page),
                                        plan->type != plan->model->type};
    const char *text = "";
    char *adapted = NULL;
    TIFFGetField(model, TIFFTAG_IMAGEDESCRIPTION, &text);
    const sheaf_status status = sheaf_tiff_description_adapt(text, &changes, &adapted);
    if (status == SHEAF_OK && *adapted)
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, adapted);
    free(adapted);
    return status;
}

/* Where no description has brought it along. */
static void add_calibration(TIFF *tiff, const sheaf_tiff_plan *plan)
{
    const char *text = NULL;
    if (!(plan->microns[1] > 0 && plan->microns[2] > 0) || TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text))
        return;
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION,
                 sheaf_tiff_description_new(plan->shape.size[0], plan->microns[0]).text);
    TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1 / plan->microns[1]);
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1 / plan->microns[2]);
    TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
}

static bool add_page(TIFF *tiff, sheaf_tiff_handle *handle, const sheaf_tiff_plan *plan, int64_t page)
{
    const int sample_axis = plan->model ? plan->model->sample_axis : 0;
    const int64_t *size = plan->shape.size, planes = sample_axis == 1 ? size[1] : 1;
    const int64_t bytes = sheaf_shape_elements(plan->shape) / size[0] / planes * sheaf_type_size(plan->type);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)size[1 + (sample_axis == 1)]);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)size[1 + (sample_axis == 1)]);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)size[2 + (sample_axis == 1)]);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, sample_axis == 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    if (plan->labels) {
        char label[64];
        snprintf(label, sizeof label, "%s %.12g", plan->label_name, plan->labels[page]);
        TIFFSetField(tiff, TIFFTAG_PAGENAME, label);
    }
    bool written = true;
    for (uint32_t plane = 0; written && plane < planes; plane++) {
        handle->hole = FIRST_PIXEL + (page * planes + plane) * bytes;
        written = TIFFWriteRawStrip(tiff, plane, (void *)sheaf_tiff_hole, bytes) > 0;
    }
    handle->hole = 0;
    return written && TIFFWriteDirectory(tiff);
}

/* ImageJ takes the pages of its own stacks to follow one another, so all the pixels come first. */
static sheaf_status add_pages(TIFF *tiff, sheaf_tiff_handle *handle, const sheaf_tiff_plan *plan, TIFF *model,
                              const struct sheaf_tiff_page *source)
{
    const int sample_axis = model ? plan->model->sample_axis : 0;
    if (ftruncate(handle->descriptor, FIRST_PIXEL + sheaf_shape_elements(plan->shape) * sheaf_type_size(plan->type)))
        return sheaf_fail_errno(SHEAF_BAD_INPUT, TIFFFileName(tiff), "write");
    for (int64_t page = 0; page < plan->shape.size[0]; page++) {
        TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)(8 * sheaf_type_size(plan->type)));
        TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, sheaf_tiff_sample_format(plan->type));
        TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, sample_axis ? (int)plan->shape.size[sample_axis] : 1);
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
        if (model) {
            copy_colours(tiff, model, plan->type == plan->model->type);
            copy_resolution(tiff, model);
        }
        if (model && page == 0) {
            copy_private_text(tiff, model);
            SHEAF_CHECK(copy_description(tiff, model, plan, source));
        }
        if (page == 0)
            add_calibration(tiff, plan);
        if (!add_page(tiff, handle, plan, page))
            return SHEAF_BAD_INPUT;
    }
    return SHEAF_OK;
}

/* A faulty page takes after the next sound one. */
static const struct sheaf_tiff_page *find_model(const sheaf_tiff_plan *plan)
{
    int64_t page = plan->first_page;
    while (plan->model->pages[page].fault)
        page = (page + 1) % plan->model->shape.size[0];
    return &plan->model->pages[page];
}

sheaf_status sheaf_tiff_lay_out(const char *name, const sheaf_tiff_plan *plan)
{
    const int64_t directory_bytes = 2048, notes_bytes = 64 * SHEAF_MIB;
    const int64_t bytes = sheaf_shape_elements(plan->shape) * sheaf_type_size(plan->type) +
                          plan->shape.size[0] * directory_bytes + notes_bytes;
    const struct sheaf_tiff_page *source = plan->model ? find_model(plan) : NULL;
    sheaf_tiff_handle handle, model_handle;
    TIFF *model = source ? sheaf_tiff_open(plan->model->sources[source->source], "rc", &model_handle) : NULL;
    TIFF *tiff = source && !model ? NULL : sheaf_tiff_open(name, bytes < UINT32_MAX ? "w" : "w8", &handle);
    const sheaf_status status = tiff ? add_pages(tiff, &handle, plan, model, source) : SHEAF_BAD_INPUT;
    if (tiff)
        TIFFClose(tiff);
    if (model)
        TIFFClose(model);
    return status;
}

sheaf_status sheaf_tiff_locate(const char *name, int64_t pages, int64_t *offsets)
{
    sheaf_tiff_handle handle;
    TIFF *tiff = sheaf_tiff_open(name, "rc", &handle);
    if (!tiff)
        return SHEAF_BAD_INPUT;
    int64_t found = 0;
    do
        offsets[found++] = (int64_t)TIFFGetStrileOffset(tiff, 0);
    while (found < pages && TIFFReadDirectory(tiff));
    TIFFClose(tiff);
    if (found < pages)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %lld pages, where %lld were laid out", name, (long long)found,
                          (long long)pages);
    return SHEAF_OK;
}
