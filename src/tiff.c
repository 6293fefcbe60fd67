#include "src/tiff.h"

#include "src/tiff_file.h"

static bool add_page(TIFF *tiff, uint32_t rows, uint32_t columns, sheaf_type type)
{
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, rows);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, columns);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, rows);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)(8 * sheaf_type_size(type)));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, sheaf_tiff_sample_format(type));
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    return TIFFWriteRawStrip(tiff, 0, (void *)sheaf_tiff_hole, (tmsize_t)rows * columns * sheaf_type_size(type)) > 0 &&
           TIFFWriteDirectory(tiff);
}

sheaf_status sheaf_tiff_lay_out(const char *name, sheaf_shape shape, sheaf_type type, const char *label_name,
                                const double *labels)
{
    const int64_t directory_bytes = 256, page_bytes = shape.size[1] * shape.size[2] * sheaf_type_size(type);
    int descriptor = -1;
    TIFF *tiff =
        sheaf_tiff_open(name, shape.size[0] * (page_bytes + directory_bytes) < UINT32_MAX ? "w" : "w8", &descriptor);
    bool written = tiff;
    for (int64_t page = 0; written && page < shape.size[0]; page++) {
        if (labels) {
            char label[64];
            snprintf(label, sizeof label, "%s %.12g", label_name, labels[page]);
            TIFFSetField(tiff, TIFFTAG_PAGENAME, label);
        }
        written = add_page(tiff, (uint32_t)shape.size[1], (uint32_t)shape.size[2], type);
    }
    if (tiff)
        TIFFClose(tiff);
    return written ? SHEAF_OK : SHEAF_BAD_INPUT;
}

sheaf_status sheaf_tiff_locate(const char *name, int64_t pages, int64_t *offsets)
{
    int descriptor = -1;
    TIFF *tiff = sheaf_tiff_open(name, "rc", &descriptor);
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
