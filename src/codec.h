/* Decompresses the chunks that detectors write. Unlike HDF5's own filters, this runs on any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { SHEAF_GZIP, SHEAF_LZ4, SHEAF_BITSHUFFLE_LZ4 } sheaf_codec;

typedef struct {
    unsigned char *bytes;
    int64_t count;
} sheaf_span;

/* Fills all of `values`, or returns false if the chunk is damaged. `spare` is as large as `values`. */
bool sheaf_decode(sheaf_codec codec, sheaf_span stored, sheaf_span values, unsigned char *spare, int64_t element_size);

/* Undoes HDF5's shuffle, which puts the first bytes of all elements first. */
void sheaf_unshuffle(unsigned char *restrict target, const unsigned char *restrict planes, int64_t count,
                     int64_t element_size);
