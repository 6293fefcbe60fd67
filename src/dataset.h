/* An array of numbers to read from: an HDF5 dataset, or TIFF images. */
#pragma once

#include "src/box.h"
#include "src/element.h"
#include "src/h5_file.h"
#include "src/names.h"

typedef struct sheaf_dataset sheaf_dataset;

typedef struct {
    sheaf_status (*read)(sheaf_dataset *dataset, sheaf_box box, void *values, int threads);
    int64_t (*read_bytes)(const sheaf_dataset *dataset, int threads);
    void (*release)(sheaf_dataset *dataset);
} sheaf_dataset_format;

/* Page p has index p / stride % count along it. A count of 0 means that there is no such axis. */
typedef struct {
    int64_t count, stride;
} sheaf_page_axis;

typedef struct {
    sheaf_page_axis depth, channels;
    bool scattered; /* OME spreads its channels or times over files, in a way that these cannot say */
} sheaf_page_order;

struct sheaf_dataset {
    const sheaf_dataset_format *format;
    sheaf_path name;  /* FILE:/path, for messages */
    const char *path; /* the end of that; NULL outside HDF5 */
    sheaf_path file;  /* that holds it, after any links */
    sheaf_shape shape;
    sheaf_type type;
    sheaf_shape chunk; /* of rank 0 if it has none */
    bool compressed;
    int64_t file_bytes, file_changed_ns; /* at opening */
    char **sources;                      /* the files of a virtual dataset, or of the images */
    int source_count;
    int first_gap;            /* the first image whose number does not follow evenly, or 0 */
    int64_t unwritten_chunks; /* which read as the fill value */
    int sample_axis;          /* of colour images; or else 0 */
    sheaf_page_order order;   /* of a hyperstack */
    double spacing[3];        /* [z][y][x] of images, in any one unit; 0 where they do not say */
    double microns;           /* in that unit; 0 if it is unknown */
    bool has_alpha;           /* as its last sample */
    sheaf_names faults;       /* of the pages that cannot be read */
    union {
        struct sheaf_dataset_access *access;
        struct sheaf_tiff_page *pages;
    };
};

/* Contiguous data, plain chunks and those of src/codec.h are read on many threads, outside the HDF5 library.
 * It may outlive `file`. What would read as zeros or fail midway (a missing source file or filter) is refused here. */
sheaf_status sheaf_dataset_open(const sheaf_h5_file *file, const char *path, sheaf_dataset **dataset);
/* Whether a name is that of a TIFF file, a folder, or a pattern such as "proj_*.tif". */
bool sheaf_names_images(const char *name);

/* All the pages of all the files, in the numeric order of their names: [page][row][column], or one [row][column]. */
sheaf_status sheaf_dataset_open_images(const char *name, sheaf_dataset **dataset);

/* The same for images that stand each for itself: of any names, in colour, in a hyperstack. There is always an axis of
 * pages. One that is cut short, or unlike most others, fails only when it is read. */
sheaf_status sheaf_dataset_open_any_images(char *const *names, int count, sheaf_dataset **dataset);

/* Whether each file holds one page, and no two have the same name. */
bool sheaf_dataset_has_file_per_page(const sheaf_dataset *dataset);

void sheaf_dataset_close(sheaf_dataset *dataset);

/* Reads a box in the dataset's own type. Damaged data are SHEAF_BAD_INPUT; a file that has changed is SHEAF_FAILED. */
sheaf_status sheaf_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads);

/* Reads a box of an HDF5 dataset through the library, which converts it to `type`. */
sheaf_status sheaf_dataset_read_as(sheaf_dataset *dataset, sheaf_box box, sheaf_type type, void *values);

/* The host memory that sheaf_dataset_read takes for itself. */
int64_t sheaf_dataset_read_bytes(const sheaf_dataset *dataset, int threads);
