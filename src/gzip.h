/* Writes a file that is gzipped if its name ends in .gz: one stream, whose blocks are compressed side by side. */
#pragma once

#include "src/path.h"

#include <stdint.h>

typedef struct {
    const char *name;
    FILE *file;
    int threads;
    bool compressed;
    uint32_t checksum, size;
} sheaf_gzip;

sheaf_status sheaf_gzip_open(sheaf_gzip *stream, const char *name, int threads);
sheaf_status sheaf_gzip_write(sheaf_gzip *stream, const void *bytes, int64_t count);

/* The host memory that writing takes. */
int64_t sheaf_gzip_bytes(int threads);

/* As sheaf_file_commit. */
sheaf_status sheaf_gzip_close(sheaf_gzip *stream, sheaf_status status);

/* Copies a plain or gzipped file to one of either kind. */
sheaf_status sheaf_gzip_convert(const char *from, const char *to, int threads);
