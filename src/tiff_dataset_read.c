#include "src/raw.h"
#include "src/tiff_dataset.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Fewer threads decompress where their buffers would pass this. */
static const int64_t DECODING_BYTES = 512 * SHEAF_MIB;

static sheaf_status check_unchanged(const struct sheaf_tiff_page *page, const char *file, int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || facts.st_size != page->file_bytes ||
        sheaf_changed_ns(&facts) != page->file_changed_ns)
        return sheaf_fail(SHEAF_FAILED, "%s changed while it was being read", file);
    return SHEAF_OK;
}

static void swap_bytes(void *values, int64_t count, int64_t size)
{
    if (size == 2)
        TIFFSwabArrayOfShort(values, count);
    else if (size == 4)
        TIFFSwabArrayOfLong(values, count);
    else if (size == 8)
        TIFFSwabArrayOfLong8(values, count);
}

/* In these two, `box` is the part of the page that `values` holds, and `whole` all of it. */
static sheaf_status read_plain(const sheaf_dataset *dataset, const struct sheaf_tiff_page *page, sheaf_box whole,
                               sheaf_box box, void *values)
{
    sheaf_status status = SHEAF_OK;
    const char *file = dataset->sources[page->source];
    const sheaf_raw raw = {file, open(file, O_RDONLY | O_CLOEXEC), page->pixels, whole, sheaf_type_size(dataset->type)};
    if (raw.descriptor < 0)
        return sheaf_fail_errno(SHEAF_FAILED, file, "open the file");
    SHEAF_TRY(sheaf_raw_read(&raw, box, values, box, 1));
    SHEAF_TRY(check_unchanged(page, file, raw.descriptor));
    if (page->swapped)
        swap_bytes(values, sheaf_box_elements(box), raw.element_size);
done:
    close(raw.descriptor);
    return status;
}

/* Strips or tiles are numbered in the order of the page's own axes. */
static sheaf_box block_of(const sheaf_dataset *dataset, TIFF *tiff, sheaf_box whole, uint32_t index)
{
    sheaf_box block = whole;
    block.count[0] = 1;
    sheaf_tiff_block_size(tiff, block.count + (dataset->sample_axis == 1));
    for (int axis = whole.rank - 1; axis >= 0; axis--) {
        const int64_t across = sheaf_ceil_div(whole.count[axis], block.count[axis]);
        block.first[axis] = index % across * block.count[axis];
        index /= across;
    }
    return block;
}

static sheaf_status read_blocks(const sheaf_dataset *dataset, const struct sheaf_tiff_page *page, sheaf_box whole,
                                sheaf_box box, void *values)
{
    sheaf_status status = SHEAF_OK;
    const char *file = dataset->sources[page->source];
    const int64_t size = sheaf_type_size(dataset->type);
    char *decoded = NULL;
    uint16_t colours = 0;
    sheaf_tiff_handle handle;
    TIFF *tiff = sheaf_tiff_open(file, "rc", &handle);
    if (!tiff)
        return SHEAF_FAILED;
    SHEAF_TRY(check_unchanged(page, file, handle.descriptor));
    if (!TIFFSetSubDirectory(tiff, (uint64_t)page->directory))
        SHEAF_TRY(SHEAF_FAILED);
    if (TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &colours) && colours == PHOTOMETRIC_YCBCR)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const int64_t bytes = sheaf_box_elements(block_of(dataset, tiff, whole, 0)) * size;
    const uint32_t blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    SHEAF_TRY(SHEAF_NEW(&decoded, bytes));
    for (uint32_t index = 0; index < blocks; index++) {
        const sheaf_box block = block_of(dataset, tiff, whole, index);
        if (sheaf_box_elements(sheaf_box_overlap(block, box)) == 0)
            continue;
        if ((TIFFIsTiled(tiff) ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, decoded, bytes) < 0)
            SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "frame %lld is damaged, in %s", (long long)(page - dataset->pages),
                                 sheaf_message()));
        sheaf_box_copy(values, box, decoded, block, size);
    }
done:
    free(decoded);
    TIFFClose(tiff);
    return status;
}

/* A block as stored, and again as decompressed. */
static int64_t decoding_room(const sheaf_dataset *dataset)
{
    const int64_t samples = dataset->sample_axis == 3 ? dataset->shape.size[3] : 1;
    return dataset->chunk.rank ? 2 * sheaf_shape_elements(dataset->chunk) * samples * sheaf_type_size(dataset->type)
                               : 0;
}

static int decoding_threads(const sheaf_dataset *dataset, int threads)
{
    return (int)sheaf_clamp(DECODING_BYTES / (decoding_room(dataset) + 1), 1, threads);
}

sheaf_status sheaf_tiff_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads)
{
    const int front = box.rank > 2;
    const sheaf_range pages = front ? sheaf_box_range(&box, 0) : (sheaf_range){0, 1};
    sheaf_box whole = {box.rank - front}, part = whole;
    for (int axis = 0; axis < whole.rank; axis++) {
        whole.count[axis] = dataset->shape.size[front + axis];
        part = sheaf_box_narrow(part, axis, sheaf_box_range(&box, front + axis));
    }
    sheaf_outcome outcome = {SHEAF_OK};
#pragma omp parallel for schedule(dynamic) num_threads(decoding_threads(dataset, threads))
    for (int64_t index = 0; index < pages.count; index++) {
        const struct sheaf_tiff_page *page = &dataset->pages[pages.first + index];
        char *target = (char *)values + index * sheaf_box_elements(part) * sheaf_type_size(dataset->type);
        const sheaf_status status = page->fault
                                        ? sheaf_fail(SHEAF_BAD_INPUT, "%s", page->fault)
                                        : (page->pixels ? read_plain : read_blocks)(dataset, page, whole, part, target);
#pragma omp critical
        sheaf_outcome_keep(&outcome, status);
    }
    return sheaf_outcome_raise(&outcome);
}

int64_t sheaf_tiff_dataset_read_bytes(const sheaf_dataset *dataset, int threads)
{
    return decoding_threads(dataset, threads) * decoding_room(dataset);
}
