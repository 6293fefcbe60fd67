/* Maps of three coordinates. */
#pragma once

#include <stdbool.h>

/* Each row holds the factors of x, y and z, and then the shift. */
typedef struct {
    double rows[3][4];
} sheaf_affine;

/* `to` may be `from`. */
void sheaf_affine_apply(const sheaf_affine *affine, const double from[3], double to[3]);

/* False if it has no inverse. */
bool sheaf_affine_invert(const sheaf_affine *affine, sheaf_affine *inverse);

/* The dot product of the steps along two axes. */
double sheaf_affine_dot(const sheaf_affine *affine, int a, int b);
