#include "src/h5_dataset.h"
#include "src/raw.h"

#include <stdlib.h>

/* The library is held for at most this much at a time, so that the writer gets its turns. */
static const int64_t TURN_BYTES = 16 * SHEAF_MIB;

/* Fewer threads decompress where their buffers would pass this. */
static const int64_t DECODING_BYTES = 512 * SHEAF_MIB;

/* One read: `values` is a dense array of `box`. */
typedef struct {
    sheaf_dataset *dataset;
    sheaf_box box;
    sheaf_type type;
    void *values;
} request;

static sheaf_status read_through_library(const request *wanted, sheaf_box part)
{
    sheaf_status status = SHEAF_OK;
    sheaf_h5_enter();
    const hid_t type = sheaf_h5_type(wanted->type);
    if (sheaf_h5_transfer(wanted->dataset->access->id, type, part, wanted->values, wanted->box, false) < 0)
        status = sheaf_h5_fail(SHEAF_BAD_INPUT, "%s is damaged", wanted->dataset->name.text);
    sheaf_h5_close(type);
    sheaf_h5_leave();
    return status;
}

static sheaf_raw raw_at(const sheaf_dataset *dataset, int64_t address, sheaf_box box)
{
    return (sheaf_raw){dataset->name.text, dataset->access->descriptor, address, box, sheaf_type_size(dataset->type)};
}

static void chunk_corner(sheaf_box chunk, hsize_t *corner)
{
    for (int axis = 0; axis < chunk.rank; axis++)
        corner[axis] = (hsize_t)chunk.first[axis];
}

static sheaf_status read_plain_chunk(const request *wanted, sheaf_box chunk)
{
    const sheaf_dataset *dataset = wanted->dataset;
    const sheaf_box part = sheaf_box_overlap(chunk, wanted->box);
    int64_t number = 0;
    for (int axis = 0; axis < chunk.rank; axis++)
        number = number * sheaf_ceil_div(dataset->shape.size[axis], chunk.count[axis]) +
                 chunk.first[axis] / chunk.count[axis];
    int64_t *address = &dataset->access->addresses[number];
    if (*address == 0) {
        hsize_t corner[SHEAF_MAX_RANK], size = 0;
        haddr_t found = HADDR_UNDEF;
        unsigned skipped_filters = 0;
        chunk_corner(chunk, corner);
        sheaf_h5_enter();
        H5Dget_chunk_info_by_coord(dataset->access->id, corner, &skipped_filters, &found, &size);
        sheaf_h5_leave();
        *address = found == HADDR_UNDEF ? -1 : (int64_t)found;
    }
    if (*address < 0) /* never written, so it holds the fill value */
        return read_through_library(wanted, part);
    const sheaf_raw raw = raw_at(dataset, *address, chunk);
    return sheaf_raw_read(&raw, part, wanted->values, wanted->box, 1);
}

static int64_t chunk_bytes(const sheaf_dataset *dataset)
{
    return sheaf_shape_elements(dataset->chunk) * sheaf_type_size(dataset->type);
}

/* Noise grows a little when it is compressed. */
static int64_t stored_room(const sheaf_dataset *dataset)
{
    return chunk_bytes(dataset) + chunk_bytes(dataset) / 8 + 1024;
}

static int64_t decoding_room(const sheaf_dataset *dataset)
{
    return stored_room(dataset) + (dataset->access->codec == SHEAF_BITSHUFFLE_LZ4 ? 2 : 1) * chunk_bytes(dataset);
}

static sheaf_status read_coded_chunk(const request *wanted, sheaf_box chunk, unsigned char *room)
{
    const sheaf_dataset *dataset = wanted->dataset;
    const hid_t id = dataset->access->id;
    unsigned char *stored = room, *values = room + stored_room(dataset);
    hsize_t corner[SHEAF_MAX_RANK], size = 0;
    uint32_t skipped_filters = 0;
    chunk_corner(chunk, corner);
    sheaf_h5_enter();
    const bool fetched = H5Dget_chunk_storage_size(id, corner, &size) >= 0 && size > 0 &&
                         size <= (hsize_t)stored_room(dataset) &&
                         H5Dread_chunk(id, H5P_DEFAULT, corner, &skipped_filters, stored) >= 0;
    sheaf_h5_leave();
    if (!fetched || skipped_filters)
        return read_through_library(wanted, sheaf_box_overlap(chunk, wanted->box));
    const int64_t bytes = chunk_bytes(dataset);
    if (!sheaf_decode(dataset->access->codec, (sheaf_span){stored, (int64_t)size}, (sheaf_span){values, bytes},
                      values + bytes, sheaf_type_size(dataset->type)))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged: a chunk at index %lld of its first axis does not decompress",
                          dataset->name.text, (long long)chunk.first[0]);
    if (dataset->access->shuffled) {
        sheaf_unshuffle(stored, values, sheaf_box_elements(chunk), sheaf_type_size(dataset->type));
        values = stored;
    }
    sheaf_box_copy(wanted->values, wanted->box, values, chunk, sheaf_type_size(dataset->type));
    return SHEAF_OK;
}

static int chunk_threads(const sheaf_dataset *dataset, int threads)
{
    if (dataset->access->storage == SHEAF_CODED_CHUNKS)
        return (int)sheaf_clamp(DECODING_BYTES / decoding_room(dataset), 1, threads);
    return dataset->access->storage == SHEAF_PLAIN_CHUNKS ? threads : 1;
}

static sheaf_status read_chunk(const request *wanted, sheaf_box chunk, unsigned char **room)
{
    switch (wanted->dataset->access->storage) {
    case SHEAF_PLAIN_CHUNKS:
        return read_plain_chunk(wanted, chunk);
    case SHEAF_CODED_CHUNKS:
        if (!*room)
            SHEAF_CHECK(SHEAF_NEW(room, decoding_room(wanted->dataset)));
        return read_coded_chunk(wanted, chunk, *room);
    default:
        return read_through_library(wanted, sheaf_box_overlap(chunk, wanted->box));
    }
}

static sheaf_status read_chunks(const request *wanted, int threads)
{
    const int64_t *size = wanted->dataset->chunk.size;
    sheaf_box grid = wanted->box;
    for (int axis = 0; axis < grid.rank; axis++) {
        const int64_t end = sheaf_ceil_div(grid.first[axis] + grid.count[axis], size[axis]);
        grid.first[axis] /= size[axis];
        grid.count[axis] = end - grid.first[axis];
    }
    const sheaf_cut chunks = sheaf_box_cut(grid, 1);
    sheaf_outcome outcome = {SHEAF_OK};
#pragma omp parallel num_threads(chunk_threads(wanted->dataset, threads))
    {
        unsigned char *room = NULL;
        sheaf_status status = SHEAF_OK;
#pragma omp for schedule(dynamic)
        for (int64_t index = 0; index < chunks.count; index++) {
            sheaf_box chunk = sheaf_cut_part(&chunks, index);
            for (int axis = 0; axis < chunk.rank; axis++)
                chunk = sheaf_box_narrow(chunk, axis, (sheaf_range){chunk.first[axis] * size[axis], size[axis]});
            if (status == SHEAF_OK)
                status = read_chunk(wanted, chunk, &room);
        }
#pragma omp critical
        sheaf_outcome_keep(&outcome, status);
        free(room);
    }
    return sheaf_outcome_raise(&outcome);
}

sheaf_status sheaf_dataset_read_as(sheaf_dataset *dataset, sheaf_box box, sheaf_type type, void *values)
{
    const request wanted = {dataset, box, type, values};
    if (box.rank == 0)
        return read_through_library(&wanted, box);
    const sheaf_cut turns = sheaf_box_cut(box, TURN_BYTES / sheaf_type_size(type));
    for (int64_t index = 0; index < turns.count; index++)
        SHEAF_CHECK(read_through_library(&wanted, sheaf_cut_part(&turns, index)));
    return SHEAF_OK;
}

sheaf_status sheaf_h5_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads)
{
    const sheaf_storage storage = dataset->access->storage;
    const sheaf_raw raw = raw_at(dataset, dataset->access->addresses[0], sheaf_box_whole(dataset->shape));
    sheaf_status status = SHEAF_OK;

    if (storage == SHEAF_CONTIGUOUS && box.rank > 0)
        status = sheaf_raw_read(&raw, box, values, box, threads);
    else if (storage == SHEAF_PLAIN_CHUNKS || dataset->compressed)
        status = read_chunks(&(request){dataset, box, dataset->type, values}, threads);
    else
        status = sheaf_dataset_read_as(dataset, box, dataset->type, values);

    int64_t bytes = 0, changed_ns = 0;
    SHEAF_CHECK(sheaf_dataset_stamp(dataset, &bytes, &changed_ns));
    if (bytes != dataset->file_bytes || changed_ns != dataset->file_changed_ns)
        return sheaf_fail(SHEAF_FAILED, "%s changed while it was being read", dataset->file.text);
    return status;
}

int64_t sheaf_h5_dataset_read_bytes(const sheaf_dataset *dataset, int threads)
{
    return dataset->compressed ? chunk_threads(dataset, threads) * decoding_room(dataset) : 0;
}
