#include "src/tiff.h"

#include "src/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <tiffio.h>
#include <unistd.h>

/* libtiff is handed this in place of pixels. In an uncompressed strip it never looks at them. */
static const char HOLE[1];

static int descriptor_of(thandle_t handle)
{
    return *(const int *)handle;
}

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t count)
{
    return read(descriptor_of(handle), bytes, (size_t)count);
}

static tmsize_t write_bytes(thandle_t handle, void *bytes, tmsize_t count)
{
    if (bytes != HOLE)
        return write(descriptor_of(handle), bytes, (size_t)count);
    const off_t end = lseek(descriptor_of(handle), count, SEEK_CUR);
    return end >= 0 && ftruncate(descriptor_of(handle), end) == 0 ? count : -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    return (toff_t)lseek(descriptor_of(handle), (off_t)offset, whence);
}

static int close_file(thandle_t handle)
{
    return close(descriptor_of(handle));
}

static toff_t file_size(thandle_t handle)
{
    const toff_t place = seek(handle, 0, SEEK_CUR), size = seek(handle, 0, SEEK_END);
    seek(handle, place, SEEK_SET);
    return size;
}

static int keep_error(TIFF *tiff, void *name, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    sheaf_set_message("%s: %s", (const char *)name, text);
    return 1;
}

/* The file lasts as long as `*descriptor` does. */
static TIFF *open_tiff(const char *name, const char *mode, int *descriptor)
{
    *descriptor = open(name, O_CLOEXEC | (mode[0] == 'w' ? O_RDWR | O_CREAT | O_TRUNC : O_RDONLY), 0666);
    if (*descriptor < 0) {
        sheaf_set_message("%s: cannot open the file: %m", name);
        return NULL;
    }
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, (void *)name);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_error, (void *)name);
    TIFF *tiff = TIFFClientOpenExt(name, mode, descriptor, read_bytes, write_bytes, seek, close_file, file_size, NULL,
                                   NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        close(*descriptor);
    return tiff;
}

static bool add_page(TIFF *tiff, uint32_t rows, uint32_t columns, sheaf_type type)
{
    const int format = sheaf_type_is_float(type) ? SAMPLEFORMAT_IEEEFP
                       : type >= SHEAF_INT8      ? SAMPLEFORMAT_INT
                                                 : SAMPLEFORMAT_UINT;
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, rows);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, columns);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, rows);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)(8 * sheaf_type_size(type)));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, format);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    return TIFFWriteRawStrip(tiff, 0, (void *)HOLE, (tmsize_t)rows * columns * sheaf_type_size(type)) > 0 &&
           TIFFWriteDirectory(tiff);
}

sheaf_status sheaf_tiff_lay_out(const char *name, sheaf_shape shape, sheaf_type type)
{
    const int64_t directory_bytes = 256, page_bytes = shape.size[1] * shape.size[2] * sheaf_type_size(type);
    int descriptor = -1;
    TIFF *tiff = open_tiff(name, shape.size[0] * (page_bytes + directory_bytes) < UINT32_MAX ? "w" : "w8", &descriptor);
    bool written = tiff;
    for (int64_t page = 0; written && page < shape.size[0]; page++)
        written = add_page(tiff, (uint32_t)shape.size[1], (uint32_t)shape.size[2], type);
    if (tiff)
        TIFFClose(tiff);
    return written ? SHEAF_OK : SHEAF_BAD_INPUT;
}

sheaf_status sheaf_tiff_locate(const char *name, int64_t pages, int64_t *offsets)
{
    int descriptor = -1;
    TIFF *tiff = open_tiff(name, "rc", &descriptor);
    if (!tiff)
        return SHEAF_BAD_INPUT;
    int64_t found = 0;
    do
        offsets[found++] = (int64_t)TIFFGetStrileOffset(tiff, 0);
    while (found < pages && TIFFReadDirectory(tiff));
    TIFFClose(tiff);
    if (found < pages)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %lld pages, where %lld were laid out", name, (long long)found,
                          (long long)pages);
    return SHEAF_OK;
}
