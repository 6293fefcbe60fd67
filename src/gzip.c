#include "src/gzip.h"

#include "src/numeric.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK = 1 << 19, ROOM = BLOCK + BLOCK / 4, LEAD = 8, BLOCKS_PER_THREAD = 4 };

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

/* A block ends on a byte, so that blocks can be joined. Its first bytes are stored as they are, to give ISA-L a
 * history: with none it hashes an address, and a file's bytes would vary from run to run. Returns its size, or 0 if
 * that failed. */
static size_t squeeze(const uint8_t *bytes, unsigned count, squeezer *tool)
{
    const uint8_t lead = (uint8_t)sheaf_min(count, LEAD), stored[] = {0, lead, 0, (uint8_t)~lead, 0xff};
    struct isal_zstream *state = &tool->state;
    memcpy(mempcpy(tool->packed, stored, sizeof stored), bytes, lead);
    isal_deflate_init(state);
    state->next_in = (uint8_t *)bytes + lead;
    state->avail_in = count - lead;
    state->next_out = tool->packed + sizeof stored + lead;
    state->avail_out = ROOM - sizeof stored - lead;
    state->level = 1;
    state->level_buf = tool->tables;
    state->level_buf_size = sizeof tool->tables;
    state->flush = SYNC_FLUSH;
    const bool whole = isal_deflate_set_dict(state, (uint8_t *)bytes, lead) == COMP_OK &&
                       isal_deflate(state) == COMP_OK && state->avail_in == 0 && state->avail_out > 0;
    return whole ? ROOM - state->avail_out : 0;
}

int64_t sheaf_gzip_bytes(int threads)
{
    return threads * (int64_t)sizeof(squeezer);
}

sheaf_status sheaf_gzip_write(sheaf_gzip *stream, const void *bytes, int64_t count)
{
    bool failed = false;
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
                failed |= size == 0;
                stream->checksum = (uint32_t)crc32_combine(stream->checksum, checksum, length);
                stream->size += length;
            }
        }
        free(tool);
    }
    return failed ? sheaf_fail(SHEAF_FAILED, "%s: cannot compress it; host memory may be short", stream->name)
                  : SHEAF_OK;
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
