#include "src/tiff_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

const char sheaf_tiff_hole[1];

static int descriptor_of(thandle_t handle)
{
    return ((const sheaf_tiff_handle *)handle)->descriptor;
}

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t count)
{
    return read(descriptor_of(handle), bytes, (size_t)count);
}

static tmsize_t write_bytes(thandle_t handle, void *bytes, tmsize_t count)
{
    if (bytes != sheaf_tiff_hole)
        return write(descriptor_of(handle), bytes, (size_t)count);
    return lseek(descriptor_of(handle), count, SEEK_CUR) >= 0 ? count : -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    const int64_t hole = ((const sheaf_tiff_handle *)handle)->hole;
    return (toff_t)(hole && whence == SEEK_END ? lseek(descriptor_of(handle), hole, SEEK_SET)
                                               : lseek(descriptor_of(handle), (off_t)offset, whence));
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

TIFF *sheaf_tiff_open(const char *name, const char *mode, sheaf_tiff_handle *handle)
{
    *handle =
        (sheaf_tiff_handle){open(name, O_CLOEXEC | (mode[0] == 'w' ? O_RDWR | O_CREAT | O_TRUNC : O_RDONLY), 0666)};
    if (handle->descriptor < 0) {
        sheaf_set_message("%s: cannot open the file: %m", name);
        return NULL;
    }
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, (void *)name);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_error, (void *)name);
    TIFF *tiff = TIFFClientOpenExt(name, mode, handle, read_bytes, write_bytes, seek, close_file, file_size, NULL, NULL,
                                   options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        close(handle->descriptor);
    return tiff;
}

int sheaf_tiff_sample_format(sheaf_type type)
{
    return sheaf_type_is_float(type) ? SAMPLEFORMAT_IEEEFP : type >= SHEAF_INT8 ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}
