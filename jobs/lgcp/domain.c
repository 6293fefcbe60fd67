/* The cells in which points can lie, and what other images say of them. */
#include "jobs/lgcp/model.h"
#include "src/number_list.h"
#include "src/words.h"

#include <stdlib.h>

enum { MOST_VOXELS = 1 << 27 };

void lgcp_voxel_indices(const sheaf_lattice *lattice, int64_t voxel, double indices[3])
{
    for (int axis = 0; axis < 3; voxel /= lattice->size[axis++])
        indices[axis] = (double)(voxel % lattice->size[axis]);
}

void lgcp_cell_center(const lgcp_domain *domain, int cell, double at[3])
{
    lgcp_voxel_indices(&domain->lattice, domain->voxels[cell], at);
    sheaf_affine_apply(&domain->lattice.affine, at, at);
}

/* -1 beyond the lattice. One of a single plane has no third coordinate. */
static int64_t voxel_at(const sheaf_lattice *lattice, const double indices[3])
{
    int64_t voxel = 0;
    for (int axis = lattice->size[2] > 1 ? 2 : 1; axis >= 0; axis--) {
        const double index = floor(indices[axis] + 0.5);
        if (!(index >= 0 && index < lattice->size[axis]))
            return -1;
        voxel = voxel * lattice->size[axis] + (int64_t)index;
    }
    return voxel;
}

int lgcp_cell_of(const lgcp_domain *domain, const double at[3])
{
    double inside[3] = {at[0], at[1], at[2]}, indices[3];
    for (int64_t axis = 0; axis < 2 && domain->window; axis++) { /* which holds its own edges */
        const double *edges = domain->window + 2 * axis, margin = 1e-6 * domain->spacing[axis];
        if (at[axis] < edges[0] || at[axis] > edges[1])
            return -1;
        inside[axis] = fmin(fmax(at[axis], edges[0] + margin), edges[1] - margin);
    }
    sheaf_affine_apply(&domain->inverse, inside, indices);
    const int64_t voxel = voxel_at(&domain->lattice, indices);
    return voxel < 0 ? -1 : domain->cell_at[voxel];
}

int lgcp_cell_near(const lgcp_domain *domain, const double at[3], double reach)
{
    double own[3], least = reach * reach;
    int first[3] = {0}, end[3] = {1, 1, 1}, nearest = -1;
    sheaf_affine_apply(&domain->inverse, at, own);
    own[2] = domain->dimensions == 3 ? own[2] : 0;
    for (int axis = 0; axis < domain->dimensions; axis++) {
        first[axis] = (int)fmin(fmax(ceil(own[axis] - reach / domain->spacing[axis]), 0), domain->lattice.size[axis]);
        end[axis] =
            (int)fmin(fmax(floor(own[axis] + reach / domain->spacing[axis]) + 1, 0), domain->lattice.size[axis]);
    }
    for (int z = first[2]; z < end[2]; z++)
        for (int y = first[1]; y < end[1]; y++)
            for (int x = first[0]; x < end[0]; x++) {
                const int cell =
                    domain->cell_at[((int64_t)z * domain->lattice.size[1] + y) * domain->lattice.size[0] + x];
                const double squared = pow((x - own[0]) * domain->spacing[0], 2) +
                                       pow((y - own[1]) * domain->spacing[1], 2) +
                                       pow((z - own[2]) * domain->spacing[2], 2);
                if (cell >= 0 && squared <= least)
                    least = squared, nearest = cell;
            }
    return nearest;
}

/* Lists are slowest axis first, and their first serves for the axes that they lack. */
static double along(const sheaf_numbers *list, int axis)
{
    return list->values[sheaf_max(list->count - 1 - axis, 0)];
}

/* A cell's index from 1 times its size is its place. */
static sheaf_status read_bare_mask(const lgcp_options *options, sheaf_image *mask)
{
    sheaf_status status = SHEAF_OK;
    sheaf_number_list list = {0};
    if (options->cell_size.count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "--grid needs --cell-size");
    for (int axis = 0; axis < 3; axis++) {
        mask->lattice.size[axis] = axis < options->grid.count ? (int)along(&options->grid, axis) : 1;
        mask->lattice.affine.rows[axis][axis] = mask->lattice.affine.rows[axis][3] = along(&options->cell_size, axis);
    }
    const int64_t voxels = sheaf_lattice_voxels(&mask->lattice);
    SHEAF_TRY(sheaf_number_list_read(options->mask, (const char *[]){"mask", NULL}, MOST_VOXELS / 16, &list));
    if (list.count != voxels)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT, "%s has %lld values, and --grid %lld cells", options->mask,
                             (long long)list.count, (long long)voxels));
    SHEAF_TRY(SHEAF_NEW(&mask->values, voxels));
    for (int64_t voxel = 0; voxel < voxels; voxel++)
        mask->values[voxel] = (float)list.values[voxel];
    mask->volumes = 1;
done:
    free(list.values);
    return status;
}

/* Cells start at the window's corner, or else are those of the rasters. The value of each is its part within. */
static sheaf_status cover_window(const lgcp_options *options, const sheaf_lattice *rasters, sheaf_image *mask)
{
    sheaf_lattice *lattice = &mask->lattice;
    if (options->cell_size.count == 0 && !options->rasters)
        return sheaf_fail(SHEAF_BAD_INPUT, "--window needs --cell-size");
    *lattice = (sheaf_lattice){{1, 1, 1}, .affine.rows[2][2] = 1};
    double voxels = 1;
    for (int64_t axis = 0; axis < 2; axis++) {
        const double *edges = options->window.values + 2 * axis, *nodes = rasters->affine.rows[axis];
        const double size = options->cell_size.count ? along(&options->cell_size, (int)axis) : fabs(nodes[axis]);
        const double first = options->cell_size.count
                                 ? edges[0] + size / 2
                                 : nodes[3] + size * floor((edges[0] - nodes[3]) / size + 0.5 + 1e-7);
        const double count = ceil((edges[1] - first) / size + 0.5 - 1e-7);
        voxels *= count;
        if (edges[0] >= edges[1])
            return sheaf_fail(SHEAF_BAD_INPUT, "--window is X0,X1,Y0,Y1, each pair from low to high");
        if (!(voxels >= 1 && voxels <= MOST_VOXELS && count <= INT16_MAX))
            return sheaf_fail(SHEAF_BAD_INPUT,
                              "cells of %g make %g along a side of --window; the limits are %d, and %d in all", size,
                              count, INT16_MAX, MOST_VOXELS);
        lattice->size[axis] = (int)count;
        lattice->affine.rows[axis][axis] = size;
        lattice->affine.rows[axis][3] = first;
    }
    mask->volumes = 1;
    SHEAF_CHECK(SHEAF_NEW(&mask->values, sheaf_lattice_voxels(lattice)));
    for (int64_t voxel = 0; voxel < sheaf_lattice_voxels(lattice); voxel++) {
        double at[3], part = 1;
        lgcp_voxel_indices(lattice, voxel, at);
        sheaf_affine_apply(&lattice->affine, at, at);
        for (int64_t axis = 0; axis < 2; axis++) {
            const double *edges = options->window.values + 2 * axis, size = lattice->affine.rows[axis][axis];
            part *= fmin(0.5, (edges[1] - at[axis]) / size) + fmin(0.5, (at[axis] - edges[0]) / size);
        }
        mask->values[voxel] = (float)part;
    }
    return SHEAF_OK;
}

static sheaf_status take_lattice(const char *name, const sheaf_image *mask, lgcp_domain *domain)
{
    const sheaf_affine *affine = &mask->lattice.affine;
    domain->lattice = mask->lattice;
    domain->dimensions = mask->lattice.size[2] > 1 ? 3 : 2;
    if (mask->volumes > 1 || sheaf_lattice_voxels(&mask->lattice) > MOST_VOXELS)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %d layers of %lld voxels; a mask has one, of at most %d", name,
                          mask->volumes, (long long)sheaf_lattice_voxels(&mask->lattice), MOST_VOXELS);
    bool square = sheaf_affine_invert(affine, &domain->inverse);
    for (int axis = 0; axis < 3; axis++) {
        domain->spacing[axis] = sqrt(sheaf_affine_dot(affine, axis, axis));
        for (int other = 0; other < axis; other++)
            square &=
                fabs(sheaf_affine_dot(affine, axis, other)) < 1e-3 * domain->spacing[axis] * domain->spacing[other];
    }
    return square ? SHEAF_OK : sheaf_fail(SHEAF_BAD_INPUT, "%s: the axes of its affine are not at right angles", name);
}

/* Values up to 1 are parts of a cell, unless some are larger. */
static sheaf_status list_cells(const char *name, const sheaf_image *mask, const sheaf_log *log, lgcp_domain *domain)
{
    const int64_t voxels = sheaf_lattice_voxels(&mask->lattice);
    const double whole = domain->spacing[0] * domain->spacing[1] * (domain->dimensions == 3 ? domain->spacing[2] : 1);
    bool fractions = true;
    int partial = 0, last[3] = {0};
    SHEAF_CHECK(SHEAF_NEW(&domain->cell_at, voxels));
    for (int64_t voxel = 0; voxel < voxels; voxel++) {
        domain->cell_at[voxel] = mask->values[voxel] > 0 ? domain->cells++ : -1;
        fractions &= !(mask->values[voxel] > 1.0001f);
    }
    if (domain->cells == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is empty: no value is above 0", name);
    SHEAF_CHECK(SHEAF_NEW(&domain->voxels, domain->cells));
    SHEAF_CHECK(SHEAF_NEW(&domain->volumes, domain->cells));
    memcpy(domain->first, mask->lattice.size, sizeof domain->first);
    for (int voxel = 0; voxel < voxels; voxel++) {
        const int cell = domain->cell_at[voxel];
        double indices[3];
        if (cell < 0)
            continue;
        const bool cut = fractions && mask->values[voxel] < 0.9999f;
        domain->voxels[cell] = voxel;
        domain->volume += domain->volumes[cell] = cut ? whole * mask->values[voxel] : whole;
        partial += cut;
        lgcp_voxel_indices(&mask->lattice, voxel, indices);
        for (int axis = 0; axis < 3; axis++) {
            domain->first[axis] = (int)fmin(domain->first[axis], indices[axis]);
            last[axis] = (int)fmax(last[axis], indices[axis]);
            domain->box[axis] = last[axis] - domain->first[axis] + 1;
        }
    }
    sheaf_set_message("%s: %d cells of %g x %g", name, domain->cells, domain->spacing[0], domain->spacing[1]);
    if (domain->dimensions == 3)
        sheaf_set_message("%s x %g", sheaf_message(), domain->spacing[2]);
    sheaf_say(log, SHEAF_NOTE, partial ? "%s, of which %d count in part" : "%s", sheaf_message(), partial);
    return SHEAF_OK;
}

/* A layer's nearest value for each cell; NaN where it has none. */
static sheaf_status resample(const char *name, const lgcp_layers *layers, int layer, const lgcp_domain *domain,
                             float *values)
{
    const sheaf_lattice *lattice = &layers->image.lattice;
    sheaf_affine inverse;
    if (!sheaf_affine_invert(&lattice->affine, &inverse) || (lattice->size[2] > 1) != (domain->dimensions == 3))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s does not span %d dimensions, as the mask does", name,
                          domain->dimensions);
    for (int cell = 0; cell < domain->cells; cell++) {
        double at[3];
        lgcp_cell_center(domain, cell, at);
        for (int64_t axis = 0; axis < 2 && domain->window; axis++)
            at[axis] = fmin(fmax(at[axis], domain->window[2 * axis]),
                            domain->window[2 * axis + 1] - 1e-6 * domain->spacing[axis]);
        sheaf_affine_apply(&inverse, at, at);
        const int64_t voxel = voxel_at(lattice, at);
        values[cell] = voxel < 0 ? NAN : layers->image.values[layer * sheaf_lattice_voxels(lattice) + voxel];
    }
    return SHEAF_OK;
}

static sheaf_status centre_raster(const char *name, int raster, lgcp_domain *domain)
{
    float *values = domain->rasters + (int64_t)raster * domain->cells;
    double *mean = domain->raster_means + raster, at[3];
    bool varies = false;
    for (int cell = 0; cell < domain->cells; cell++) {
        if (!isfinite(values[cell])) {
            lgcp_cell_center(domain, cell, at);
            return sheaf_fail(SHEAF_BAD_INPUT,
                              domain->dimensions == 3 ? "%s: \"%s\" has no value at (%g, %g, %g), inside the mask"
                                                      : "%s: \"%s\" has no value at (%g, %g), inside the window",
                              name, domain->raster_names.items[raster], at[0], at[1], at[2]);
        }
        *mean += (double)values[cell] / domain->cells;
        varies |= values[cell] != values[0];
    }
    for (int cell = 0; cell < domain->cells; cell++)
        values[cell] = (float)(values[cell] - *mean);
    return varies ? SHEAF_OK
                  : sheaf_fail(SHEAF_BAD_INPUT, "%s: \"%s\" is the same in every cell", name,
                               domain->raster_names.items[raster]);
}

static sheaf_status take_rasters(const char *name, const lgcp_layers *layers, const sheaf_log *log, lgcp_domain *domain)
{
    if (layers->names.count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has no column beside its coordinates", name);
    SHEAF_CHECK(SHEAF_NEW(&domain->rasters, (int64_t)layers->names.count * domain->cells));
    SHEAF_CHECK(SHEAF_NEW(&domain->raster_means, layers->names.count));
    for (int raster = 0; raster < layers->names.count; raster++) {
        SHEAF_CHECK(sheaf_names_add(&domain->raster_names, layers->names.items[raster], &(int){0}));
        SHEAF_CHECK(resample(name, layers, raster, domain, domain->rasters + (int64_t)raster * domain->cells));
        SHEAF_CHECK(centre_raster(name, raster, domain));
        sheaf_say(log, SHEAF_NOTE, "raster %s is taken less its mean, %.6g", layers->names.items[raster],
                  domain->raster_means[raster]);
    }
    return SHEAF_OK;
}

static int by_label(const void *left, const void *right, void *labels)
{
    const int a = *(const int *)left, b = *(const int *)right;
    const float first = ((const float *)labels)[a], second = ((const float *)labels)[b];
    return first != second ? (first > second) - (first < second) : a - b;
}

static sheaf_status list_regions(const char *name, float *labels, lgcp_domain *domain)
{
    int count = 0;
    SHEAF_CHECK(SHEAF_NEW(&domain->region_cells, domain->cells));
    SHEAF_CHECK(SHEAF_NEW(&domain->region_starts, LGCP_MOST_REGIONS + 1));
    for (int cell = 0; cell < domain->cells; cell++)
        if (isfinite(labels[cell]) && labels[cell] != 0)
            domain->region_cells[count++] = cell;
    qsort_r(domain->region_cells, (size_t)count, sizeof(int), by_label, labels);
    for (int place = 0, region = 0; place < count; place++) {
        const float label = labels[domain->region_cells[place]];
        SHEAF_CHECK(sheaf_names_add(&domain->region_names, sheaf_real_words(roundf(label)).text, &region));
        if (fabsf(label - roundf(label)) > 0.01f || region == LGCP_MOST_REGIONS)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %g; regions are labelled by at most %d whole numbers", name,
                              label, LGCP_MOST_REGIONS);
        domain->region_starts[region + 1] = place + 1;
        domain->largest_region = (int)sheaf_max(domain->largest_region, place + 1 - domain->region_starts[region]);
    }
    return count ? SHEAF_OK : sheaf_fail(SHEAF_BAD_INPUT, "%s has no label but 0 inside the mask", name);
}

static sheaf_status read_regions(const char *name, lgcp_domain *domain)
{
    sheaf_status status = SHEAF_OK;
    lgcp_layers layers = {0};
    float *labels = NULL;
    SHEAF_TRY(lgcp_layers_read(name, &layers));
    if (layers.image.volumes > 1)
        SHEAF_TRY(
            sheaf_fail(SHEAF_BAD_INPUT, "%s has %d layers; regions are labels in one", name, layers.image.volumes));
    SHEAF_TRY(SHEAF_NEW(&labels, domain->cells));
    SHEAF_TRY(resample(name, &layers, 0, domain, labels));
    status = list_regions(name, labels, domain);
done:
    lgcp_layers_release(&layers);
    free(labels);
    return status;
}

sheaf_status lgcp_domain_read(const lgcp_options *options, const sheaf_log *log, lgcp_domain *domain)
{
    sheaf_status status = SHEAF_OK;
    const char *name = options->mask ? options->mask : "the window";
    lgcp_layers mask = {0}, rasters = {0};
    if (!options->mask == !options->window.count)
        return sheaf_fail(SHEAF_BAD_INPUT, "give either --mask or --window, to say where points can lie");
    if (options->mask ? options->cell_size.count && !options->grid.count : options->grid.count)
        return sheaf_fail(SHEAF_BAD_INPUT, "--cell-size goes with --window, or with --grid and a bare list as --mask");
    domain->window = options->mask ? NULL : options->window.values;
    SHEAF_TRY(options->rasters ? lgcp_layers_read(options->rasters, &rasters) : SHEAF_OK);
    SHEAF_TRY(domain->window        ? cover_window(options, &rasters.image.lattice, &mask.image)
              : options->grid.count ? read_bare_mask(options, &mask.image)
                                    : lgcp_layers_read(name, &mask));
    SHEAF_TRY(take_lattice(name, &mask.image, domain));
    SHEAF_TRY(list_cells(name, &mask.image, log, domain));
    SHEAF_TRY(options->rasters ? take_rasters(options->rasters, &rasters, log, domain) : SHEAF_OK);
    status = options->regions ? read_regions(options->regions, domain) : SHEAF_OK;
done:
    lgcp_layers_release(&mask);
    lgcp_layers_release(&rasters);
    return status;
}
