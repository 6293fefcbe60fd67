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
