#include "mpi/sink.h"
#include "src/gzip.h"
#include "src/raw.h"

#include <unistd.h>

static sheaf_nifti_header header_of(const sheaf_array *array)
{
    const sheaf_shape *shape = &array->shape;
    sheaf_nifti_header header = {{{1, 1, 1}, SHEAF_IDENTITY}, shape->rank == 2, 1, 1};
    for (int axis = 0; axis < sheaf_min(shape->rank, 3); axis++) {
        header.lattice.size[axis] = (int)shape->size[shape->rank - 1 - axis];
        if (array->microns[2 - axis] > 0)
            header.lattice.affine.rows[axis][axis] = array->microns[2 - axis] / 1000;
    }
    header.lattice.unit = array->microns[2] > 0 ? SHEAF_MILLIMETRES : 0;
    header = array->header ? *array->header : header;
    header.type = array->type;
    header.offset = SHEAF_NIFTI_HEADER_BYTES;
    header.swapped = false;
    return header;
}

sheaf_status sheaf_nifti_sink_check(const sheaf_array *array, const char *name)
{
    const sheaf_nifti_header header = header_of(array);
    if (sheaf_nifti_values(&header) != sheaf_shape_elements(array->shape))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s: colour images and batches are not written as NIfTI", name);
    return sheaf_nifti_encode(name, &header, (char[SHEAF_NIFTI_HEADER_BYTES]){0});
}

static sheaf_status create(sheaf_sink *sink)
{
    const sheaf_nifti_header header = header_of(sink->array);
    char encoded[SHEAF_NIFTI_HEADER_BYTES];
    FILE *file = NULL;
    SHEAF_CHECK(sheaf_nifti_encode(sink->working.text, &header, encoded));
    SHEAF_CHECK(sheaf_file_create(sink->working.text, &file));
    fwrite(encoded, sizeof encoded, 1, file);
    SHEAF_CHECK(sheaf_file_close(sink->working.text, file, SHEAF_OK));
    return sheaf_file_reserve(sink->working.text, header.offset + sheaf_array_bytes(sink->array));
}

static sheaf_status write_box(sheaf_sink *sink, sheaf_box box, const void *values)
{
    const sheaf_raw raw = {sink->working.text, sink->descriptor, SHEAF_NIFTI_HEADER_BYTES,
                           sheaf_box_whole(sink->array->shape), sheaf_type_size(sink->array->type)};
    return sheaf_raw_write(&raw, box, values);
}

/* The file of a finished run may be gzipped. */
static sheaf_status read_box(sheaf_sink *sink, sheaf_box box, void *values, int threads)
{
    (void)threads;
    sheaf_status status = SHEAF_OK;
    const sheaf_nifti_header header = header_of(sink->array);
    const sheaf_box whole = sheaf_box_whole(sink->array->shape);
    const sheaf_cut runs = sheaf_box_cut_runs(box, whole, box, INT64_MAX);
    sheaf_nifti_reader reader = {sink->working.text, &header};
    for (int64_t index = 0; index < runs.count && status == SHEAF_OK; index++) {
        const sheaf_box run = sheaf_cut_part(&runs, index);
        status = sheaf_nifti_take(&reader, (sheaf_range){sheaf_box_offset(run, whole), sheaf_box_elements(run)},
                                  (char *)values + sheaf_box_offset(run, box) * sheaf_type_size(header.type));
    }
    sheaf_nifti_close(&reader);
    return status;
}

/* `from` stays until `to` is whole. */
static sheaf_status convert(const char *from, const char *to, int threads)
{
    if (!sheaf_path_ends_with(to, ".gz") && !sheaf_path_ends_with(from, ".gz"))
        return sheaf_path_rename(from, to);
    SHEAF_CHECK(sheaf_gzip_convert(from, to, threads));
    unlink(from);
    return SHEAF_OK;
}

static sheaf_status publish(const sheaf_sink *sink, const char *name, int threads)
{
    return convert(sink->working.text, name, threads);
}

static sheaf_status withdraw(const sheaf_sink *sink, const char *name)
{
    return convert(name, sink->working.text, 1);
}

const sheaf_sink_ops sheaf_nifti_sink = {
    create, sheaf_sink_open_descriptor, write_box, read_box, sheaf_sink_sync_descriptor, publish, withdraw};
