/* NIfTI images, plain or gzipped. */
#pragma once

#include "src/affine.h"
#include "src/status.h"

#include <stdint.h>

enum { SHEAF_MOST_VOXELS = 1 << 30 };

typedef struct {
    int size[3];         /* x, y and z */
    sheaf_affine affine; /* from a voxel's indices to its centre */
    int space;           /* NIfTI's code for what that is relative to; 0 if it is not known */
    int unit;            /* NIfTI's code too */
} sheaf_lattice;

typedef struct {
    sheaf_lattice lattice;
    int volumes;
    float *values; /* [volume][z][y][x], for the caller to free */
} sheaf_image;

int64_t sheaf_lattice_voxels(const sheaf_lattice *lattice);

bool sheaf_names_nifti(const char *name);

/* The affine is the sform if its code is positive, or else the qform. Values are scaled as the header says. */
sheaf_status sheaf_nifti_read(const char *name, sheaf_image *image);

/* One volume in float32. */
sheaf_status sheaf_nifti_write(const char *name, const sheaf_lattice *lattice, const float *values);
