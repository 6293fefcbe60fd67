#include "kernels/tomo/phantom.h"

#include <string.h>

enum { LINES_PER_ROW = 4 };

typedef struct {
    double density;
    double a, b, c; /* half axes */
    double x, y, z;
    double turn; /* degrees about z */
} ellipsoid;

/* Shepp and Logan's ellipses with Toft's contrasts, given depth. */
static const ellipsoid head[] = {
    {1.0, 0.69, 0.92, 0.81, 0, 0, 0, 0},        {-0.8, 0.6624, 0.874, 0.78, 0, -0.0184, 0, 0},
    {-0.2, 0.11, 0.31, 0.22, 0.22, 0, 0, -18},  {-0.2, 0.16, 0.41, 0.28, -0.22, 0, 0, 18},
    {0.1, 0.21, 0.25, 0.41, 0, 0.35, -0.15, 0}, {0.1, 0.046, 0.046, 0.05, 0, 0.1, 0, 0},
    {0.1, 0.046, 0.046, 0.05, 0, -0.1, 0, 0},   {0.1, 0.046, 0.023, 0.05, -0.08, -0.605, 0, 0},
    {0.1, 0.023, 0.023, 0.02, 0, -0.606, 0, 0}, {0.1, 0.023, 0.046, 0.02, 0.06, -0.605, 0, 0},
};

/* Adds the chord that the line at (y, z) cuts from the ellipsoid; along x the coverage is exact. */
static void add_chord(const ellipsoid *body, double y, double z, float *row, int64_t columns)
{
    const double cosine = cos(body->turn * SHEAF_RADIANS_PER_DEGREE), sine = sin(body->turn * SHEAF_RADIANS_PER_DEGREE);
    const double dy = y - body->y, dz = (z - body->z) / body->c;
    const double u[2] = {cosine / body->a, dy * sine / body->a}, v[2] = {-sine / body->b, dy * cosine / body->b};
    const double square = u[0] * u[0] + v[0] * v[0], middle = -(u[0] * u[1] + v[0] * v[1]) / square;
    const double reach = middle * middle - (u[1] * u[1] + v[1] * v[1] + dz * dz - 1) / square;
    if (reach <= 0)
        return;
    const double left = (body->x + middle - sqrt(reach) + 1) / 2 * (double)columns;
    const double right = (body->x + middle + sqrt(reach) + 1) / 2 * (double)columns;
    const int64_t first = (int64_t)left, last = (int64_t)right;
    const double density = body->density / LINES_PER_ROW;
    for (int64_t column = first; column <= last; column++)
        row[column] += (float)density;
    row[first] -= (float)(density * (left - (double)first));
    row[last] -= (float)(density * ((double)last + 1 - right));
}

void sheaf_phantom_draw(sheaf_shape shape, sheaf_range slices, float *values, int threads)
{
    const int64_t rows = shape.size[1], columns = shape.size[2];
#pragma omp parallel for collapse(2) schedule(static, 8) num_threads(threads)
    for (int64_t slice = 0; slice < slices.count; slice++)
        for (int64_t index = 0; index < rows; index++) {
            const double z = (double)(2 * (slices.first + slice) + 1) / (double)shape.size[0] - 1;
            float *row = values + (slice * rows + index) * columns;
            memset(row, 0, (size_t)columns * sizeof *row);
            for (int line = 0; line < LINES_PER_ROW; line++)
                for (int body = 0; body < SHEAF_COUNT(head); body++)
                    add_chord(&head[body], 1 - 2 * ((double)index + (line + 0.5) / LINES_PER_ROW) / (double)rows, z,
                              row, columns);
        }
}

/* To the frame in which an ellipsoid is the unit ball. */
static void to_ball(const ellipsoid *body, const double turn[2], double x, double y, double z, double result[3])
{
    result[0] = (x * turn[0] + y * turn[1]) / body->a;
    result[1] = (y * turn[0] - x * turn[1]) / body->b;
    result[2] = z / body->c;
}

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Along a line in the cube, per step of `heading`. `turns` has each ellipsoid's cosine and sine. */
static double integrate(const double point[3], const double heading[3], const double (*turns)[2])
{
    double sum = 0;
    for (int index = 0; index < SHEAF_COUNT(head); index++) {
        const ellipsoid *body = &head[index];
        double from[3], along[3];
        to_ball(body, turns[index], point[0] - body->x, point[1] - body->y, point[2] - body->z, from);
        to_ball(body, turns[index], heading[0], heading[1], heading[2], along);
        const double square = dot(along, along), middle = dot(from, along) / square;
        const double reach = middle * middle - (dot(from, from) - 1) / square;
        sum += reach > 0 ? 2 * body->density * sqrt(reach) : 0;
    }
    return sum;
}

static void project_row(const sheaf_cone_projection *projection, bool cone, double degrees, int row,
                        const double (*turns)[2], float *values)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const sheaf_heights *heights = &projection->heights;
    const double cosine = cos(degrees * SHEAF_RADIANS_PER_DEGREE), sine = sin(degrees * SHEAF_RADIANS_PER_DEGREE);
    const double spacing = sheaf_geometry_spacing(geometry),
                 spread = sheaf_geometry_diverges(geometry) ? 1 / geometry->source_distance : 0;
    /* The head stands in the array the same way up, whichever way y runs. */
    const double half[3] = {geometry->columns * geometry->voxel_x / 2,
                            (geometry->y_up ? -1 : 1) * geometry->rows * geometry->voxel_y / 2,
                            heights->slices * heights->voxel_z / 2};
    const double v = cone ? (row - heights->center_row) * heights->row_size * spacing / geometry->bin_size : 0;
    const double z = cone ? (v + heights->source_height + heights->pitch * degrees / 360 - heights->offset_z) / half[2]
                          : (2 * row + 1.0) / heights->slices - 1;
    for (int bin = 0; bin < geometry->bins; bin++) {
        const double u = (bin - geometry->center) * spacing; /* where the ray passes the axis */
        const double heading[3] = {u * spread * cosine - sine, u * spread * sine + cosine, v * spread};
        const double point[3] = {(u * cosine - geometry->offset_x) / half[0], (u * sine - geometry->offset_y) / half[1],
                                 z};
        values[bin] =
            (float)(sqrt(dot(heading, heading)) *
                    integrate(point, (double[]){heading[0] / half[0], heading[1] / half[1], heading[2] / half[2]},
                              turns));
    }
}

void sheaf_phantom_project(const sheaf_cone_projection *projection, bool cone, sheaf_range views, float *values,
                           int threads)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const int rows = projection->heights.rows;
    double turns[SHEAF_COUNT(head)][2];
    for (int index = 0; index < SHEAF_COUNT(head); index++) {
        turns[index][0] = cos(head[index].turn * SHEAF_RADIANS_PER_DEGREE);
        turns[index][1] = sin(head[index].turn * SHEAF_RADIANS_PER_DEGREE);
    }
#pragma omp parallel for collapse(2) num_threads(threads)
    for (int64_t view = 0; view < views.count; view++)
        for (int row = 0; row < rows; row++)
            project_row(projection, cone, geometry->angles[views.first + view], row, (const double(*)[2])turns,
                        values + (view * rows + row) * geometry->bins);
}
