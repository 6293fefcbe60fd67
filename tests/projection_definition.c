/* Shares no arithmetic with the kernels. */
#include "tests/projection_trial.h"

enum { Y, X, Z }; /* in the order in which ties go */

/* A projection of slices is taken as one of volumes that have a single slice, onto a single row. */
typedef struct {
    const sheaf_projection *flat;
    const sheaf_geometry *geometry;
    sheaf_heights heights;
    bool cone;
    int size[3];
    double voxel[3], offset[3]; /* y's voxel is negative if rows run down */
} scan;

/* In voxel indices. */
typedef struct {
    double point[3], step[3]; /* from one plane of `axis` to the next */
    double length;
    int axis;
} ray;

static double hat(double distance)
{
    return fmax(0, 1 - fabs(distance));
}

static double source_height(const scan *given, int view)
{
    return given->heights.source_height + given->heights.pitch * given->geometry->angles[view] / 360;
}

static ray ray_of(const scan *given, int view, int row, int bin)
{
    const sheaf_geometry *geometry = given->geometry;
    const double angle = geometry->angles[view] * SHEAF_RADIANS_PER_DEGREE, c = cos(angle), s = sin(angle);
    const double u = (bin - geometry->center) * geometry->bin_size,
                 v = (row - given->heights.center_row) * given->heights.row_size;
    const double back = geometry->detector_distance, whole = geometry->source_distance + back;
    const double pixel[3] = {[X] = u * c - back * s, [Y] = u * s + back * c, [Z] = v + source_height(given, view)};
    const double heading[3] = {
        [X] = whole > 0 ? u * c - whole * s : -s, [Y] = whole > 0 ? u * s + whole * c : c, [Z] = v};
    ray result = {0};
    for (int axis = 0; axis < 3; axis++)
        if (fabs(heading[axis] / given->voxel[axis]) >
            fabs(heading[result.axis] / given->voxel[result.axis]) * (1 + 1e-9))
            result.axis = axis;
    const double scale = given->voxel[result.axis] / heading[result.axis];
    for (int axis = 0; axis < 3; axis++) {
        result.point[axis] = (pixel[axis] - given->offset[axis]) / given->voxel[axis] + (given->size[axis] - 1) / 2.0;
        result.step[axis] = heading[axis] * scale / given->voxel[axis];
    }
    result.length = fabs(scale) * hypot(hypot(heading[X], heading[Y]), heading[Z]);
    return result;
}

static double position_in(const ray *line, int plane, int axis)
{
    return line->point[axis] + (plane - line->point[line->axis]) * line->step[axis];
}

static double entry(const ray *line, const int voxel[3])
{
    double product = line->length;
    for (int axis = 0; axis < 3; axis++)
        product *= hat(position_in(line, voxel[line->axis], axis) - voxel[axis]);
    return product;
}

/* `volume`, and below `frame`, are where they start in the input. */
static double sum_ray(const scan *given, const ray *line, int64_t volume)
{
    const int a = (line->axis + 1) % 3, b = (line->axis + 2) % 3;
    double sum = 0;
    int voxel[3];
    for (int plane = 0; plane < given->size[line->axis]; plane++)
        for (int corner = 0; corner < 4; corner++) {
            voxel[line->axis] = plane;
            voxel[a] = (int)floor(position_in(line, plane, a)) + corner % 2;
            voxel[b] = (int)floor(position_in(line, plane, b)) + (corner >> 1);
            if (voxel[a] >= 0 && voxel[a] < given->size[a] && voxel[b] >= 0 && voxel[b] < given->size[b])
                sum += entry(line, voxel) *
                       projection_noise(volume + ((int64_t)voxel[Z] * given->size[Y] + voxel[Y]) * given->size[X] +
                                        voxel[X]);
        }
    return sum;
}

typedef struct {
    double row, bin, magnification;
} landing;

static landing land(const scan *given, int view, const int voxel[3], const int shift[3])
{
    const sheaf_geometry *geometry = given->geometry;
    const double angle = geometry->angles[view] * SHEAF_RADIANS_PER_DEGREE, c = cos(angle), s = sin(angle);
    double place[3];
    for (int axis = 0; axis < 3; axis++)
        place[axis] =
            given->offset[axis] + (voxel[axis] + shift[axis] - (given->size[axis] - 1) / 2.0) * given->voxel[axis];
    const double whole = geometry->source_distance + geometry->detector_distance;
    const double magnification = whole > 0 ? whole / (geometry->source_distance - place[X] * s + place[Y] * c) : 1;
    return (landing){
        given->heights.center_row + magnification * (place[Z] - source_height(given, view)) / given->heights.row_size,
        geometry->center + magnification * (place[X] * c + place[Y] * s) / geometry->bin_size, magnification};
}

static double interpolating_weight(const scan *given, double magnification)
{
    const sheaf_geometry *geometry = given->geometry;
    const double whole = geometry->source_distance + geometry->detector_distance;
    if (given->flat->footprint == SHEAF_FILTERED)
        return whole > 0 ? pow(magnification * geometry->source_distance / whole, 2) : 1;
    return geometry->voxel_x * geometry->voxel_y * magnification / geometry->bin_size *
           (given->cone ? given->voxel[Z] * magnification / given->heights.row_size : 1);
}

/* Only rays that pass within a voxel of this one can meet it. */
static double sum_view(const scan *given, int view, const int voxel[3], int64_t frame)
{
    const landing own = land(given, view, voxel, (int[]){0, 0, 0});
    double rows = 1, bins = 1, sum = 0;
    for (int corner = 0; corner < 8; corner++) {
        const landing other =
            land(given, view, voxel, (int[]){corner & 1 ? 1 : -1, corner & 2 ? 1 : -1, corner & 4 ? 1 : -1});
        rows = fmax(rows, fabs(other.row - own.row)), bins = fmax(bins, fabs(other.bin - own.bin));
    }
    for (int row = (int)fmax(own.row - rows, 0); row < fmin(own.row + rows, given->heights.rows); row++)
        for (int bin = (int)fmax(own.bin - bins, 0); bin < fmin(own.bin + bins, given->geometry->bins); bin++) {
            const ray line = ray_of(given, view, row, bin);
            sum += projection_noise(frame + (int64_t)row * given->geometry->bins + bin) *
                   (given->flat->footprint == SHEAF_JOSEPH
                        ? entry(&line, voxel)
                        : hat(row - own.row) * hat(bin - own.bin) * interpolating_weight(given, own.magnification));
        }
    return sum;
}

double projection_definition(const sheaf_cone_projection *projection, int64_t index)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const bool cone = projection->heights.slices > 0;
    const sheaf_heights heights =
        cone ? projection->heights : (sheaf_heights){.slices = 1, .voxel_z = 1, .rows = 1, .row_size = 1};
    const scan given = {&projection->flat,
                        geometry,
                        heights,
                        cone,
                        {geometry->rows, geometry->columns, heights.slices},
                        {geometry->y_up ? geometry->voxel_y : -geometry->voxel_y, geometry->voxel_x, heights.voxel_z},
                        {geometry->offset_y, geometry->offset_x, heights.offset_z}};
    const int64_t pixels = (int64_t)heights.rows * geometry->bins, area = (int64_t)geometry->rows * geometry->columns,
                  voxels = area * heights.slices;
    const int64_t members = projection->flat.capacity, views = geometry->views;
    if (projection->flat.forward) { /* frames are [member][view] for a cone, and otherwise [view][member] */
        const int64_t frame = index / pixels, member = cone ? frame / views : frame % members;
        const ray line = ray_of(&given, (int)(cone ? frame % views : frame / members),
                                (int)(index % pixels / geometry->bins), (int)(index % geometry->bins));
        return sum_ray(&given, &line, member * voxels);
    }
    const int64_t member = index / voxels;
    const int voxel[3] = {[Z] = (int)(index % voxels / area),
                          [Y] = (int)(index % area / geometry->columns),
                          [X] = (int)(index % geometry->columns)};
    double sum = 0;
    for (int view = 0; view < views; view++)
        sum += sum_view(&given, view, voxel, (cone ? member * views + view : view * members + member) * pixels);
    return sum;
}
