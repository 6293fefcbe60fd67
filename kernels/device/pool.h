/* Device arrays that are released together. A pool without a device only adds up their sizes, so that one function both
 * measures memory and takes it. */
#pragma once

#include "kernels/device/device.h"

enum { SHEAF_POOL_ARRAYS = 48 };

/* The first failure is kept in `status`, so that taking needs no check at each line. */
typedef struct {
    sheaf_device *device;
    int64_t bytes;
    sheaf_status status;
    int count;
    void *arrays[SHEAF_POOL_ARRAYS];
} sheaf_pool;

/* Not cleared. NULL for no bytes, after a failure, and without a device. */
void *sheaf_pool_take(sheaf_pool *pool, int64_t bytes);
void *sheaf_pool_copy(sheaf_pool *pool, const void *host, int64_t bytes);
void sheaf_pool_release(sheaf_pool *pool);

/* `count` elements of what `*target` points to. */
#define SHEAF_POOL_NEW(pool, target, count)                                                                            \
    (*(target) = sheaf_pool_take(pool, (int64_t)(count) * (int64_t)sizeof **(target)))
#define SHEAF_POOL_COPY(pool, target, host, count)                                                                     \
    (*(target) = sheaf_pool_copy(pool, host, (int64_t)(count) * (int64_t)sizeof **(target)))
