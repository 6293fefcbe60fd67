#include "src/gzip.h"

#include "src/numeric.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zlib.h>

enum { BLOCK = 1 << 19, ROOM = BLOCK + BLOCK / 4, BLOCKS_PER_THREAD = 4 };

sheaf_status sheaf_gzip_open(sheaf_gzip *stream, const char *name, int threads)
{
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    *stream = (sheaf_gzip){name, NULL, threads, sheaf_path_ends_with(name, ".gz")};
    SHEAF_CHECK(sheaf_file_create(name, &stream->file));
    fwrite(header, sizeof header, stream->compressed, stream->file);
    return SHEAF_OK;
}

typedef struct {
    struct isal_zstream state;
    _Alignas(max_align_t) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
    uint8_t packed[ROOM];
} squeezer;

/* A block ends on a byte, so that blocks can be joined. Returns its size, or 0 if that failed. */
static size_t squeeze(const uint8_t *bytes, unsigned count, squeezer *tool)
{
    struct isal_zstream *state = &tool->state;
    isal_deflate_stateless_init(state);
    state->next_in = (uint8_t *)bytes;
    state->avail_in = count;
    state->next_out = tool->packed;
    state->avail_out = sizeof tool->packed;
    state->level = 1;
    state->level_buf = tool->tables;
    state->level_buf_size = sizeof tool->tables;
    state->flush = FULL_FLUSH;
    return isal_deflate_stateless(state) == COMP_OK ? state->total_out : 0;
}

sheaf_status sheaf_gzip_write(sheaf_gzip *stream, const void *bytes, int64_t count)
{
    bool short_of_memory = false;
    if (!stream->compressed) {
        fwrite(bytes, 1, (size_t)count, stream->file);
        return SHEAF_OK;
    }
#pragma omp parallel num_threads(stream->threads) if (count > BLOCK)
    {
        squeezer *tool = malloc(sizeof *tool);
#pragma omp for ordered schedule(dynamic)
        for (int64_t first = 0; first < count; first += BLOCK) {
            const uint8_t *block = (const uint8_t *)bytes + first;
            const unsigned length = (unsigned)sheaf_min(BLOCK, count - first);
            const size_t size = tool ? squeeze(block, length, tool) : 0;
            const uint32_t checksum = crc32_gzip_refl(0, block, length);
#pragma omp ordered
            {
                if (size > 0)
                    fwrite(tool->packed, 1, size, stream->file);
                short_of_memory |= size == 0;
                stream->checksum = (uint32_t)crc32_combine(stream->checksum, checksum, length);
                stream->size += length;
            }
        }
        free(tool);
    }
    return short_of_memory ? sheaf_fail(SHEAF_FAILED, "out of host memory") : SHEAF_OK;
}

sheaf_status sheaf_gzip_close(sheaf_gzip *stream, sheaf_status status)
{
    static const unsigned char last_block[] = {3, 0};
    const uint32_t trailer[] = {htole32(stream->checksum), htole32(stream->size)};
    if (!stream->file)
        return status;
    fwrite(last_block, sizeof last_block, stream->compressed, stream->file);
    fwrite(trailer, sizeof trailer, stream->compressed, stream->file);
    return sheaf_file_commit(stream->name, stream->file, status);
}

sheaf_status sheaf_gzip_convert(const char *from, const char *to, int threads)
{
    sheaf_status status = SHEAF_OK;
    const size_t room = (size_t)threads * BLOCKS_PER_THREAD * BLOCK;
    sheaf_gzip stream = {0};
    char *bytes = NULL;
    gzFile source = gzopen(from, "rbe");
    if (!source)
        return sheaf_fail_errno(SHEAF_FAILED, from, "open the file");
    SHEAF_TRY(SHEAF_NEW(&bytes, room));
    SHEAF_TRY(sheaf_gzip_open(&stream, to, threads));
    for (size_t count; (count = gzfread(bytes, 1, room, source)) > 0;)
        SHEAF_TRY(sheaf_gzip_write(&stream, bytes, (int64_t)count));
    int error = Z_OK;
    gzerror(source, &error);
    status = error == Z_OK ? SHEAF_OK : sheaf_fail(SHEAF_FAILED, "%s is cut short or damaged", from);
done:
    gzclose(source);
    free(bytes);
    return sheaf_gzip_close(&stream, status);
}
