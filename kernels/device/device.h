/* A device is somewhere to compute: a CUDA card with one stream, or CPU threads. Work on it runs in order, and may
 * still be running when a call returns; `wait` ends that. One thread uses a device at a time. */
#pragma once

#include "src/status.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { SHEAF_CPU, SHEAF_CUDA } sheaf_device_kind;

typedef struct sheaf_device sheaf_device;

typedef struct {
    char name[256];
    unsigned char uuid[16];
    int64_t free_bytes, total_bytes;
} sheaf_card;

/* A batch of float32 arrays, transformed in place and unscaled. An array's bits depend on the shape alone, so no part
 * of that may come from the memory or the rank count. On the CPU they do not depend on `count`. */
typedef struct {
    int count;
    int rank, lengths[3];
    bool real;        /* then a row has room for its half spectrum: lengths[rank - 1] / 2 + 1 complex values */
    bool interleaved; /* complex arrays of one axis, stored as [length][count] */
} sheaf_fft_shape;

typedef struct sheaf_fft sheaf_fft;

/* Work that is done over and over with the same arguments and addresses, and never waits. A card records it once, as a
 * graph. */
typedef struct {
    sheaf_status (*run)(void *argument);
    void *argument, *recording;
} sheaf_routine;

/* Runs of finite keys, each sorted on its own; equal keys keep their order. Input and result are in the arrays [0],
 * and a sort may swap those with the spare ones. */
typedef struct {
    float *keys[2];
    int32_t *tags[2];
    int runs, length;
} sheaf_sorting;

/* One long run, in the same way, of keys that have at most `bits`. The CPU swaps no arrays, and needs no room. */
typedef struct {
    uint32_t *keys[2], *tags[2];
    void *room; /* of sheaf_ranking_room(count) bytes */
    int64_t count;
    int bits;
} sheaf_ranking;

static inline int64_t sheaf_ranking_room(int64_t count)
{
    return count + (1 << 20);
}

/* result = matrix * factor, for each of `count` factors that follow one another, as do the results. Bits may depend on
 * the count, except on the CPU. */
typedef struct {
    const float *matrix; /* [rows][inner] */
    const float *factor; /* [count][inner][factor_pitch] */
    float *result;       /* [count][rows][result_pitch] */
    int count, rows, inner, columns, factor_pitch, result_pitch;
} sheaf_product;

/* Runs of `bytes` each, that lie at even steps on both sides. */
typedef struct {
    char *target;
    const char *source;
    int64_t count, bytes, target_step, source_step;
} sheaf_rows;

typedef struct {
    sheaf_status (*open)(sheaf_device *device);
    void (*close)(sheaf_device *device);
    /* A thread calls this before it uses a device that another thread opened. */
    sheaf_status (*attach)(sheaf_device *device);
    sheaf_status (*wait)(sheaf_device *device);
    /* After `follow`, work on any stream follows what was queued before the latest mark; `reach` waits for that. A
     * wait moves the mark. */
    sheaf_status (*mark)(sheaf_device *device);
    sheaf_status (*follow)(sheaf_device *device);
    sheaf_status (*reach)(sheaf_device *device);
    sheaf_status (*is_idle)(sheaf_device *device, bool *idle);

    sheaf_status (*allocate)(int64_t bytes, void **memory);
    void (*release)(void *memory);
    /* Host memory that copies can run from while the caller goes on. */
    sheaf_status (*allocate_pinned)(int64_t bytes, void **memory);
    void (*release_pinned)(void *memory);
    sheaf_status (*clear)(sheaf_device *device, void *memory, int64_t bytes);
    /* Either side may be host memory. */
    sheaf_status (*copy)(sheaf_device *device, void *target, const void *source, int64_t bytes);
    sheaf_status (*copy_rows)(sheaf_device *device, const sheaf_rows *rows);

    sheaf_status (*fft_create)(sheaf_device *device, const sheaf_fft_shape *shape, sheaf_fft **fft);
    sheaf_status (*fft_run)(sheaf_device *device, sheaf_fft *fft, float *arrays, bool inverse);
    void (*fft_destroy)(sheaf_fft *fft);

    sheaf_status (*sort)(sheaf_device *device, sheaf_sorting *sorting);
    sheaf_status (*rank)(sheaf_device *device, sheaf_ranking *ranking);
    sheaf_status (*multiply)(sheaf_device *device, const sheaf_product *product);

    sheaf_status (*repeat)(sheaf_device *device, sheaf_routine *routine);
    void (*forget)(sheaf_routine *routine);
} sheaf_device_ops;

struct sheaf_device {
    const sheaf_device_ops *ops;
    sheaf_device_kind kind;
    int ordinal; /* among the visible cards */
    int threads; /* for work on the host, whatever the kind */
    void *stream, *event, *blas;
};

/* The number of visible cards. Where that is 0, sheaf_message() says why. */
int sheaf_card_count(void);
int sheaf_card_current(void); /* the calling thread's */
sheaf_status sheaf_card_describe(int ordinal, sheaf_card *card);

/* "CUDA 13.0", or NULL in a build without it. */
const char *sheaf_cuda_version(void);

sheaf_status sheaf_device_open(sheaf_device_kind kind, int ordinal, int threads, sheaf_device **device);
void sheaf_device_close(sheaf_device *device);

/* On the host, in place and unscaled: the transform of an array that is even along every axis, of which `lengths` hold
 * the first half and the middle. */
sheaf_status sheaf_even_transform(const int lengths[3], double *values);

/* On the host, in place and unscaled: the transform of a real array whose rows have room for their half spectrum. */
sheaf_status sheaf_real_transform(const int lengths[3], double *values);

/* The floats that one of its arrays takes. */
int64_t sheaf_fft_floats(const sheaf_fft_shape *shape);

/* The least even length from `least` on that transforms quickly. */
int sheaf_fft_length(int least);

/* Device memory for `count` elements of what `*target` points to, not cleared. */
#define SHEAF_DEVICE_NEW(device, target, count)                                                                        \
    (device)->ops->allocate((int64_t)(count) * (int64_t)sizeof **(target), (void **)(target))

/* It has finished when it returns. */
sheaf_status sheaf_device_copy_now(sheaf_device *device, void *target, const void *source, int64_t bytes);

/* A new copy on the device of some host memory, which the caller may then release. */
sheaf_status sheaf_device_clone(sheaf_device *device, const void *host, int64_t bytes, void **copy);
