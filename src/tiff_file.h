/* libtiff, with its errors as our messages. */
#pragma once

#include "src/element.h"
#include "src/status.h"

#include <tiffio.h>

/* Written in place of an uncompressed strip's pixels, this leaves a hole in the file. */
extern const char sheaf_tiff_hole[1];

typedef struct {
    int descriptor;
    int64_t hole; /* if not 0, where the next strip goes instead of at the end */
} sheaf_tiff_handle;

/* NULL, with a message, if it fails. `name` and `*handle` must outlive the file. */
TIFF *sheaf_tiff_open(const char *name, const char *mode, sheaf_tiff_handle *handle);

int sheaf_tiff_sample_format(sheaf_type type);
