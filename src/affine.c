#include "src/affine.h"

#include <math.h>

void sheaf_affine_apply(const sheaf_affine *affine, const double from[3], double to[3])
{
    const double x = from[0], y = from[1], z = from[2];
    for (int axis = 0; axis < 3; axis++) {
        const double *row = affine->rows[axis];
        to[axis] = row[0] * x + row[1] * y + row[2] * z + row[3];
    }
}

bool sheaf_affine_invert(const sheaf_affine *affine, sheaf_affine *inverse)
{
    const double(*m)[4] = affine->rows;
    double determinant = 0, sum = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            inverse->rows[j][i] = m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3] -
                                  m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
    for (int j = 0; j < 3; j++)
        determinant += m[0][j] * inverse->rows[j][0];
    for (int i = 0; i < 3; i++) {
        inverse->rows[i][3] = 0;
        for (int j = 0; j < 3; j++) {
            inverse->rows[i][j] /= determinant;
            inverse->rows[i][3] -= inverse->rows[i][j] * m[j][3];
        }
        sum += inverse->rows[i][3];
    }
    return isfinite(sum);
}

double sheaf_affine_dot(const sheaf_affine *affine, int a, int b)
{
    const double(*m)[4] = affine->rows;
    return m[0][a] * m[0][b] + m[1][a] * m[1][b] + m[2][a] * m[2][b];
}
