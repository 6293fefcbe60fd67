/* libnifti2 parses and makes the headers. The voxels go through zlib, since its own loader turns NaN into 0, and takes
 * x.nii when asked for x.nii.gz. */
#include "src/nifti.h"

#include "src/element.h"
#include "src/path.h"

#include <nifti2_io.h>
#include <zlib.h>

static const int datatypes[SHEAF_TYPE_COUNT] = {
    [SHEAF_FLOAT32] = DT_FLOAT32, [SHEAF_FLOAT16] = -1,       [SHEAF_FLOAT64] = DT_FLOAT64, [SHEAF_UINT8] = DT_UINT8,
    [SHEAF_UINT16] = DT_UINT16,   [SHEAF_UINT32] = DT_UINT32, [SHEAF_UINT64] = DT_UINT64,   [SHEAF_INT8] = DT_INT8,
    [SHEAF_INT16] = DT_INT16,     [SHEAF_INT32] = DT_INT32,   [SHEAF_INT64] = DT_INT64,
};

int64_t sheaf_lattice_voxels(const sheaf_lattice *lattice)
{
    return (int64_t)lattice->size[0] * lattice->size[1] * lattice->size[2];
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

static sheaf_status describe(const char *name, const nifti_image *header, sheaf_image *image, sheaf_type *type)
{
    double voxels = 1;
    int sizes[4] = {1, 1, 1, 1};
    for (int axis = 1; axis <= header->ndim; axis++) {
        voxels *= (double)header->dim[axis];
        if (voxels > SHEAF_MOST_VOXELS)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d voxels", name, SHEAF_MOST_VOXELS);
        sizes[sheaf_min(axis - 1, 3)] *= (int)header->dim[axis];
    }
    for (*type = 0; datatypes[*type] != header->datatype;)
        if (++*type == SHEAF_TYPE_COUNT)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %s; real numbers are wanted", name,
                              nifti_datatype_string(header->datatype));
    *image = (sheaf_image){{{sizes[0], sizes[1], sizes[2]},
                            .space = header->sform_code > 0 ? header->sform_code : header->qform_code,
                            header->xyz_units},
                           sizes[3]};
    memcpy(image->lattice.affine.rows, header->sform_code > 0 ? header->sto_xyz.m : header->qto_xyz.m,
           sizeof(sheaf_affine));
    return SHEAF_OK;
}

static sheaf_status read_voxels(const char *name, gzFile file, const nifti_image *header, sheaf_type type,
                                sheaf_image *image)
{
    const int64_t count = sheaf_lattice_voxels(&image->lattice) * image->volumes;
    const bool scaled = header->scl_slope != 0;
    double stored[4096];
    SHEAF_CHECK(SHEAF_NEW(&image->values, count));
    gzseek(file, header->iname_offset, SEEK_SET);
    for (int64_t first = 0; first < count; first += SHEAF_COUNT(stored)) {
        const size_t run = (size_t)sheaf_min(SHEAF_COUNT(stored), count - first);
        if (gzfread(stored, (size_t)header->nbyper, run, file) != run)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s is cut short or damaged", name);
        if (header->byteorder != nifti_short_order() && header->nbyper > 1)
            nifti_swap_Nbytes((int64_t)run, header->nbyper, stored);
        for (size_t index = 0; index < run; index++) {
            const float value = sheaf_element(stored, type, (int64_t)index);
            image->values[first + (int64_t)index] =
                scaled ? (float)(value * header->scl_slope + header->scl_inter) : value;
        }
    }
    /* zlib checks its sum only at the end. */
    return gzread(file, stored, sizeof stored) < 0 ? sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged", name) : SHEAF_OK;
}

sheaf_status sheaf_nifti_read(const char *name, sheaf_image *image)
{
    sheaf_status status = SHEAF_OK;
    sheaf_type type = SHEAF_FLOAT32;
    *image = (sheaf_image){0};
    gzFile file = gzopen(name, "rbe");
    if (!file)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, name, "open the file");
    nifti_image *header = read_header(file);
    if (!header)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s is not a NIfTI file", name));
    SHEAF_TRY(describe(name, header, image, &type));
    status = read_voxels(name, file, header, type, image);
done:
    nifti_image_free(header);
    gzclose(file);
    return status;
}

static bool make_header(const sheaf_lattice *lattice, nifti_1_header *stored)
{
    const int64_t dims[8] = {3, lattice->size[0], lattice->size[1], lattice->size[2], 1, 1, 1, 1};
    nifti_image *header = nifti_make_new_nim(dims, DT_FLOAT32, false);
    if (!header)
        return false;
    memcpy(header->sto_xyz.m, lattice->affine.rows, sizeof(sheaf_affine));
    nifti_dmat44_to_quatern(header->sto_xyz, &header->quatern_b, &header->quatern_c, &header->quatern_d,
                            &header->qoffset_x, &header->qoffset_y, &header->qoffset_z, &header->dx, &header->dy,
                            &header->dz, &header->qfac);
    header->sform_code = header->qform_code = lattice->space > 0 ? lattice->space : NIFTI_XFORM_ALIGNED_ANAT;
    header->xyz_units = lattice->unit;
    header->nifti_type = NIFTI_FTYPE_NIFTI1_1;
    header->iname_offset = sizeof *stored + sizeof(nifti1_extender);
    const bool made = nifti_convert_nim2n1hdr(header, stored) == 0;
    nifti_image_free(header);
    return made;
}

sheaf_status sheaf_nifti_write(const char *name, const sheaf_lattice *lattice, const float *values)
{
    const size_t count = (size_t)sheaf_lattice_voxels(lattice);
    nifti_1_header header;
    if (!make_header(lattice, &header))
        return sheaf_fail(SHEAF_FAILED, "%s: NIfTI cannot hold an image of this size", name);
    gzFile file = gzopen(name, sheaf_path_ends_with(name, ".gz") ? "wb1e" : "wbTe");
    if (!file)
        return sheaf_fail_errno(SHEAF_FAILED, name, "make the file");
    const bool written = gzwrite(file, &header, sizeof header) > 0 &&
                         gzwrite(file, &(nifti1_extender){0}, sizeof(nifti1_extender)) > 0 &&
                         gzfwrite(values, sizeof *values, count, file) == count;
    return gzclose(file) == Z_OK && written ? SHEAF_OK : sheaf_fail_errno(SHEAF_FAILED, name, "write the file");
}
