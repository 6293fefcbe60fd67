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

/* In these two, `box` is the rows and columns of `values`, and `whole` those of the page. */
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

static sheaf_status read_blocks(const sheaf_dataset *dataset, const struct sheaf_tiff_page *page, sheaf_box whole,
                                sheaf_box box, void *values)
{
    sheaf_status status = SHEAF_OK;
    const char *file = dataset->sources[page->source];
    const int64_t size = sheaf_type_size(dataset->type);
    sheaf_box block = {2};
    char *decoded = NULL;
    int descriptor = -1;
    TIFF *tiff = sheaf_tiff_open(file, "rc", &descriptor);
    if (!tiff)
        return SHEAF_FAILED;
    SHEAF_TRY(check_unchanged(page, file, descriptor));
    if (!TIFFSetSubDirectory(tiff, (uint64_t)page->directory))
        SHEAF_TRY(SHEAF_FAILED);
    sheaf_tiff_block_size(tiff, block.count);
    const int64_t bytes = sheaf_box_elements(block) * size, across = sheaf_ceil_div(whole.count[1], block.count[1]);
    SHEAF_TRY(SHEAF_NEW(&decoded, bytes));
    for (int64_t row = box.first[0] / block.count[0]; row * block.count[0] < box.first[0] + box.count[0]; row++)
        for (int64_t column = box.first[1] / block.count[1]; column * block.count[1] < box.first[1] + box.count[1];
             column++) {
            if ((TIFFIsTiled(tiff) ? TIFFReadEncodedTile
                                   : TIFFReadEncodedStrip)(tiff, (uint32_t)(row * across + column), decoded, bytes) < 0)
                SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "frame %lld is damaged, in %s",
                                     (long long)(page - dataset->pages), sheaf_message()));
            block.first[0] = row * block.count[0], block.first[1] = column * block.count[1];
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
    return dataset->chunk.rank ? 2 * sheaf_shape_elements(dataset->chunk) * sheaf_type_size(dataset->type) : 0;
}

static int decoding_threads(const sheaf_dataset *dataset, int threads)
{
    return (int)sheaf_clamp(DECODING_BYTES / (decoding_room(dataset) + 1), 1, threads);
}

sheaf_status sheaf_tiff_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads)
{
    const int front = box.rank - 2;
    const sheaf_range pages = front ? sheaf_box_range(&box, 0) : (sheaf_range){0, 1};
    const sheaf_box whole = {2, {0}, {dataset->shape.size[front], dataset->shape.size[front + 1]}};
    const sheaf_box part = {2, {box.first[front], box.first[front + 1]}, {box.count[front], box.count[front + 1]}};
    sheaf_outcome outcome = {SHEAF_OK};
#pragma omp parallel for schedule(dynamic) num_threads(decoding_threads(dataset, threads))
    for (int64_t index = 0; index < pages.count; index++) {
        const struct sheaf_tiff_page *page = &dataset->pages[pages.first + index];
        char *target = (char *)values + index * sheaf_box_elements(part) * sheaf_type_size(dataset->type);
        const sheaf_status status = (page->pixels ? read_plain : read_blocks)(dataset, page, whole, part, target);
#pragma omp critical
        sheaf_outcome_keep(&outcome, status);
    }
    return sheaf_outcome_raise(&outcome);
}

int64_t sheaf_tiff_dataset_read_bytes(const sheaf_dataset *dataset, int threads)
{
    return decoding_threads(dataset, threads) * decoding_room(dataset);
}
