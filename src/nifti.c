/* libnifti2 parses and makes the headers. The voxels go through zlib, since its own loader turns NaN into 0, and takes
 * x.nii when asked for x.nii.gz. */
#include "src/nifti.h"

#include "src/gzip.h"

#include <nifti2_io.h>
#include <sys/stat.h>
#include <zlib.h>

enum { BEST_DEFLATION = 1032, STRETCH = 8192 };

static const int datatypes[SHEAF_TYPE_COUNT] = {
    [SHEAF_FLOAT32] = DT_FLOAT32, [SHEAF_FLOAT16] = -1,       [SHEAF_FLOAT64] = DT_FLOAT64, [SHEAF_UINT8] = DT_UINT8,
    [SHEAF_UINT16] = DT_UINT16,   [SHEAF_UINT32] = DT_UINT32, [SHEAF_UINT64] = DT_UINT64,   [SHEAF_INT8] = DT_INT8,
    [SHEAF_INT16] = DT_INT16,     [SHEAF_INT32] = DT_INT32,   [SHEAF_INT64] = DT_INT64,
};

int64_t sheaf_nifti_values(const sheaf_nifti_header *header)
{
    return sheaf_lattice_voxels(&header->lattice) * header->volumes * header->components;
}

bool sheaf_names_nifti(const char *name)
{
    return sheaf_path_ends_with(name, ".nii") || sheaf_path_ends_with(name, ".nii.gz");
}

static nifti_image *read_header(gzFile file)
{
    union {
        nifti_1_header first;
        nifti_2_header second;
    } header = {0};
    const int size = gzread(file, &header, sizeof header);
    nifti_set_debug_level(0);
    const int version = size < (int)sizeof header.first ? 0 : nifti_header_version((const char *)&header, (size_t)size);
    if (version == 1 && NIFTI_ONEFILE(header.first))
        return nifti_convert_n1hdr2nim(header.first, NULL);
    return version == 2 && NIFTI_ONEFILE(header.second) ? nifti_convert_n2hdr2nim(header.second, NULL) : NULL;
}

static sheaf_status describe(const char *name, const nifti_image *stored, sheaf_nifti_header *header)
{
    double counts[5] = {1, 1, 1, 1, 1};
    sheaf_type type = 0;
    for (int axis = 1; axis <= stored->ndim; axis++)
        counts[sheaf_min(axis - 1, 4)] *= (double)stored->dim[axis];
    if (counts[0] * counts[1] * counts[2] > SHEAF_MOST_VOXELS || counts[3] * counts[4] > SHEAF_MOST_VOXELS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d voxels", name, SHEAF_MOST_VOXELS);
    while (datatypes[type] != stored->datatype)
        if (++type == SHEAF_TYPE_COUNT)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %s; real numbers are wanted", name,
                              nifti_datatype_string(stored->datatype));
    const bool has_sform = stored->sform_code > 0, scaled = stored->scl_slope != 0;
    *header = (sheaf_nifti_header){
        .lattice = {{(int)counts[0], (int)counts[1], (int)counts[2]},
                    .space = has_sform ? stored->sform_code : stored->qform_code,
                    stored->xyz_units},
        .planar = stored->ndim < 3,
        .volumes = (int)counts[3],
        .components = (int)counts[4],
        .type = type,
        .intent = stored->intent_code,
        .time_unit = stored->time_units,
        .time_step = stored->dt,
        .sform_code = stored->sform_code,
        .qform_code = stored->qform_code,
        .slope = scaled ? stored->scl_slope : 1,
        .intercept = scaled ? stored->scl_inter : 0,
        .offset = stored->iname_offset,
        .swapped = stored->byteorder != nifti_short_order(),
    };
    memcpy(header->lattice.affine.rows, has_sform ? stored->sto_xyz.m : stored->qto_xyz.m, sizeof(sheaf_affine));
    memcpy(header->qform.rows, stored->qto_xyz.m, sizeof(sheaf_affine));
    return SHEAF_OK;
}

static sheaf_status cut_short(const char *name)
{
    return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short or damaged", name);
}

sheaf_status sheaf_nifti_describe(const char *name, sheaf_nifti_header *header)
{
    sheaf_status status = SHEAF_OK;
    struct stat facts;
    gzFile file = stat(name, &facts) == 0 ? gzopen(name, "rbe") : NULL;
    if (!file)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, name, "open the file");
    nifti_image *stored = read_header(file);
    if (!stored)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is not a NIfTI file%s", name,
                             sheaf_path_ends_with(name, ".hdr") || sheaf_path_ends_with(name, ".img")
                                 ? " in one piece; convert it to .nii"
                                 : ""));
    SHEAF_TRY(describe(name, stored, header));
    if ((double)header->offset + (double)sheaf_nifti_values(header) * stored->nbyper >
        (double)facts.st_size * (gzdirect(file) ? 1 : BEST_DEFLATION))
        status = cut_short(name);
done:
    nifti_image_free(stored);
    gzclose(file);
    return status;
}

sheaf_status sheaf_bare_describe(const char *name, const int size[3], sheaf_nifti_header *header)
{
    struct stat facts;
    *header = (sheaf_nifti_header){
        {{size[0], size[1], size[2]}, SHEAF_IDENTITY}, size[2] == 1, 1, 1, .qform = SHEAF_IDENTITY, .slope = 1};
    if (stat(name, &facts) != 0)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, name, "open the file");
    if (facts.st_size != sheaf_nifti_values(header) * (int64_t)sizeof(float))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %lld bytes, which are not %d x %d x %d float32 values", name,
                          (long long)facts.st_size, size[2], size[1], size[0]);
    return sheaf_nifti_values(header) > SHEAF_MOST_VOXELS
               ? sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d voxels", name, SHEAF_MOST_VOXELS)
               : SHEAF_OK;
}

/* zlib checks its sum only at the end of the stream. */
static bool ends_well(gzFile file)
{
    char rest[STRETCH];
    int error = Z_OK;
    gzread(file, rest, sizeof rest);
    gzerror(file, &error);
    return error == Z_OK;
}

sheaf_status sheaf_nifti_take(sheaf_nifti_reader *reader, sheaf_range run, void *values)
{
    const sheaf_nifti_header *header = reader->header;
    const int64_t size = sheaf_type_size(header->type);
    if (!reader->file && !(reader->file = gzopen(reader->name, "rbe")))
        return sheaf_fail_errno(SHEAF_BAD_INPUT, reader->name, "open the file");
    if (gzseek(reader->file, header->offset + run.first * size, SEEK_SET) < 0 ||
        gzfread(values, (size_t)size, (size_t)run.count, reader->file) != (size_t)run.count ||
        (run.first + run.count == sheaf_nifti_values(header) && !ends_well(reader->file)))
        return cut_short(reader->name);
    if (header->swapped && size > 1)
        nifti_swap_Nbytes(run.count, (int)size, values);
    return SHEAF_OK;
}

bool sheaf_nifti_is_corrupt(const sheaf_nifti_reader *reader)
{
    int error = Z_OK;
    gzerror(reader->file, &error);
    return error == Z_DATA_ERROR;
}

static inline void scale(const sheaf_nifti_header *header, sheaf_type type, const void *stored, int64_t count,
                         float *restrict values)
{
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)(sheaf_element_wide(stored, type, index) * header->slope + header->intercept);
}

/* A type that the compiler knows goes in vectors. */
static void make_floats(const sheaf_nifti_header *header, const void *stored, int64_t count, float *values)
{
    if (header->type == SHEAF_UINT8)
        scale(header, SHEAF_UINT8, stored, count, values);
    else if (header->type == SHEAF_INT16)
        scale(header, SHEAF_INT16, stored, count, values);
    else if (header->type == SHEAF_FLOAT32)
        scale(header, SHEAF_FLOAT32, stored, count, values);
    else
        scale(header, header->type, stored, count, values);
}

sheaf_status sheaf_nifti_take_as(sheaf_nifti_reader *reader, sheaf_range run, sheaf_type type, void *values)
{
    const sheaf_nifti_header header = *reader->header;
    const bool whole = !sheaf_type_is_float(type);
    double stored[STRETCH];
    for (int64_t done = 0; done < run.count; done += STRETCH) {
        const int64_t count = sheaf_min(STRETCH, run.count - done);
        SHEAF_CHECK(sheaf_nifti_take(reader, (sheaf_range){run.first + done, count}, stored));
        if (type == SHEAF_FLOAT32) {
            make_floats(&header, stored, count, (float *)values + done);
            continue;
        }
        for (int64_t index = 0; index < count; index++) {
            const double value = sheaf_element_wide(stored, header.type, index) * header.slope + header.intercept;
            sheaf_element_store(values, type, done + index, value);
            if (whole && fabs(sheaf_element_wide(values, type, done + index) - value) > 0.01)
                return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %g, where whole numbers of %s are wanted", reader->name,
                                  value, sheaf_type_name(type));
        }
    }
    return SHEAF_OK;
}

void sheaf_nifti_close(sheaf_nifti_reader *reader)
{
    gzclose(reader->file);
    reader->file = NULL;
}

sheaf_status sheaf_nifti_load(const char *name, const sheaf_nifti_header *header, sheaf_type type, void *values)
{
    sheaf_nifti_reader reader = {name, header};
    const sheaf_status status =
        sheaf_nifti_take_as(&reader, (sheaf_range){0, sheaf_nifti_values(header)}, type, values);
    sheaf_nifti_close(&reader);
    return status;
}

sheaf_status sheaf_nifti_read(const char *name, sheaf_image *image)
{
    sheaf_nifti_header header;
    *image = (sheaf_image){0};
    SHEAF_CHECK(sheaf_nifti_describe(name, &header));
    if (sheaf_nifti_values(&header) > SHEAF_MOST_VOXELS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d voxels", name, SHEAF_MOST_VOXELS);
    *image = (sheaf_image){header.lattice, header.volumes * header.components};
    SHEAF_CHECK(SHEAF_NEW(&image->values, sheaf_nifti_values(&header)));
    return sheaf_nifti_load(name, &header, SHEAF_FLOAT32, image->values);
}

/* A qform cannot hold a shear. */
static void place(const sheaf_lattice *lattice, nifti_image *stored)
{
    memcpy(stored->sto_xyz.m, lattice->affine.rows, sizeof(sheaf_affine));
    nifti_dmat44_to_quatern(stored->sto_xyz, &stored->quatern_b, &stored->quatern_c, &stored->quatern_d,
                            &stored->qoffset_x, &stored->qoffset_y, &stored->qoffset_z, &stored->dx, &stored->dy,
                            &stored->dz, &stored->qfac);
    stored->sform_code = lattice->space > 0 ? lattice->space : NIFTI_XFORM_ALIGNED_ANAT;
    stored->qform_code = sheaf_lattice_is_sheared(lattice) ? NIFTI_XFORM_UNKNOWN : stored->sform_code;
    stored->xyz_units = lattice->unit;
}

sheaf_status sheaf_nifti_encode(const char *name, const sheaf_nifti_header *header,
                                char bytes[SHEAF_NIFTI_HEADER_BYTES])
{
    const int *size = header->lattice.size;
    const int rank = header->components > 1 ? 5 : header->volumes > 1 ? 4 : header->planar ? 2 : 3;
    const int64_t dims[8] = {rank, size[0], size[1], size[2], header->volumes, header->components, 1, 1};
    nifti_1_header encoded;
    if (datatypes[header->type] < 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s: NIfTI cannot hold %s", name, sheaf_type_name(header->type));
    for (int axis = 1; axis <= rank; axis++)
        if (dims[axis] > INT16_MAX)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s: NIfTI holds at most %d values along an axis", name, INT16_MAX);
    nifti_image *stored = nifti_make_new_nim(dims, datatypes[header->type], false);
    if (!stored)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    place(&header->lattice, stored);
    stored->ndim = rank;
    stored->nz = size[2], stored->nt = header->volumes, stored->nu = header->components, stored->nv = stored->nw = 1;
    stored->dt = header->volumes > 1 ? header->time_step : 1;
    stored->time_units = header->volumes > 1 ? header->time_unit : NIFTI_UNITS_UNKNOWN;
    stored->intent_code = header->intent;
    stored->nifti_type = NIFTI_FTYPE_NIFTI1_1;
    stored->iname_offset = SHEAF_NIFTI_HEADER_BYTES;
    nifti_convert_nim2n1hdr(stored, &encoded);
    nifti_image_free(stored);
    memcpy(memset(bytes, 0, SHEAF_NIFTI_HEADER_BYTES), &encoded, sizeof encoded);
    return SHEAF_OK;
}

sheaf_status sheaf_nifti_write(const char *name, const sheaf_nifti_header *header, const void *values, int threads)
{
    sheaf_status status = SHEAF_OK;
    char encoded[SHEAF_NIFTI_HEADER_BYTES];
    sheaf_gzip stream;
    SHEAF_CHECK(sheaf_nifti_encode(name, header, encoded));
    SHEAF_CHECK(sheaf_gzip_open(&stream, name, threads));
    SHEAF_TRY(sheaf_gzip_write(&stream, encoded, sizeof encoded));
    status = sheaf_gzip_write(&stream, values, sheaf_nifti_values(header) * sheaf_type_size(header->type));
done:
    return sheaf_gzip_close(&stream, status);
}
