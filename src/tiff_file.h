/* libtiff, with its errors as our messages. */
#pragma once

#include "src/element.h"
#include "src/status.h"

#include <tiffio.h>

/* Written in place of an uncompressed strip's pixels, this leaves a hole in the file. */
extern const char sheaf_tiff_hole[1];

/* NULL, with a message, if it fails. `name` and `*descriptor` must outlive the file. */
TIFF *sheaf_tiff_open(const char *name, const char *mode, int *descriptor);

int sheaf_tiff_sample_format(sheaf_type type);
