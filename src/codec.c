#include "src/codec.h"

#include "src/numeric.h"

#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <string.h>

static inline void interleave(unsigned char *restrict target, const unsigned char *restrict planes, int64_t count,
                              int64_t element_size)
{
    for (int64_t index = 0; index < count; index++)
        for (int64_t byte = 0; byte < element_size; byte++)
            target[index * element_size + byte] = planes[byte * count + index];
}

/* A size that the compiler knows goes in vectors. */
void sheaf_unshuffle(unsigned char *restrict target, const unsigned char *restrict planes, int64_t count,
                     int64_t element_size)
{
    if (element_size == 2)
        interleave(target, planes, count, 2);
    else if (element_size == 4)
        interleave(target, planes, count, 4);
    else
        interleave(target, planes, count, element_size);
}

/* Of 8 x 8 bits, a row to a byte. It swaps the corners of ever larger squares. */
static inline void transpose_bits(unsigned char rows[8])
{
    static const unsigned char masks[] = {0x55, 0x33, 0x0f};
#pragma GCC unroll 12
    for (int swap = 0; swap < 12; swap++) {
        const int side = 1 << swap / 4, upper = swap % 4 / side * 2 * side + swap % 4 % side;
        const unsigned char moving = ((rows[upper] >> side) ^ rows[upper + side]) & masks[swap / 4];
        rows[upper] ^= (unsigned char)(moving << side);
        rows[upper + side] ^= moving;
    }
}

/* Bitshuffle puts the first bits of all elements first. This leaves their first bytes first. `count` is a multiple
 * of 8. */
static void gather_bytes(unsigned char *restrict target, const unsigned char *restrict planes, int64_t count,
                         int64_t element_size)
{
    for (int64_t first = 0; first < count * element_size; first += count)
        for (int64_t eight = 0; eight < count / 8; eight++) {
            unsigned char rows[8];
            for (int bit = 0; bit < 8; bit++)
                rows[bit] = planes[first + bit * (count / 8) + eight];
            transpose_bits(rows);
            for (int index = 0; index < 8; index++)
                target[first + 8 * eight + index] = rows[index];
        }
}

/* A big-endian number from the front of `*stored`; -1 if it is too short. */
static int64_t take_number(sheaf_span *stored, int bytes)
{
    uint64_t number = 0;
    if (stored->count < bytes)
        return -1;
    for (int index = 0; index < bytes; index++, stored->count--)
        number = number << 8 | *stored->bytes++;
    return (int64_t)number;
}

/* The LZ4 filter, but not bitshuffle, stores a block that does not shrink as it is. */
static bool take_block(sheaf_span *stored, unsigned char *target, int64_t bytes, bool may_be_raw)
{
    const int64_t length = take_number(stored, 4);
    if (length < 0 || length > sheaf_min(stored->count, LZ4_MAX_INPUT_SIZE) || bytes > LZ4_MAX_INPUT_SIZE)
        return false;
    const unsigned char *source = stored->bytes;
    *stored = (sheaf_span){stored->bytes + length, stored->count - length};
    if (!may_be_raw || length != bytes)
        return LZ4_decompress_safe((const char *)source, (char *)target, (int)length, (int)bytes) == bytes;
    memcpy(target, source, (size_t)bytes);
    return true;
}

static bool inflate_whole(sheaf_span stored, sheaf_span values)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.next_in = stored.bytes;
    state.avail_in = (uint32_t)stored.count;
    state.next_out = values.bytes;
    state.avail_out = (uint32_t)values.count;
    state.crc_flag = ISAL_ZLIB;
    return isal_inflate(&state) == ISAL_DECOMP_OK && state.block_state == ISAL_BLOCK_FINISH &&
           state.total_out == values.count;
}

bool sheaf_decode(sheaf_codec codec, sheaf_span stored, sheaf_span values, unsigned char *spare, int64_t element_size)
{
    if (codec == SHEAF_GZIP)
        return inflate_whole(stored, values);
    const bool shuffled = codec == SHEAF_BITSHUFFLE_LZ4;
    const int64_t total = take_number(&stored, 8), block = take_number(&stored, 4),
                  step = shuffled ? 8 * element_size : 1;
    const int64_t rest = values.count % step; /* which follows the blocks, as it is */
    if (total != values.count || block <= 0 || block % step != 0)
        return false;
    for (int64_t done = 0; done < total - rest; done += block) {
        const int64_t bytes = sheaf_min(block, total - rest - done);
        if (!take_block(&stored, values.bytes + done, bytes, !shuffled))
            return false;
        if (shuffled) {
            gather_bytes(spare, values.bytes + done, bytes / element_size, element_size);
            sheaf_unshuffle(values.bytes + done, spare, bytes / element_size, element_size);
        }
    }
    if (stored.count < rest)
        return false;
    memcpy(values.bytes + total - rest, stored.bytes, (size_t)rest);
    return true;
}
