#include "kernels/device/pool.h"

#include "kernels/device/ferry.h"

/* Enough to pay for pinning its buffers. */
static const int64_t WORTH_A_FERRY = 256 * SHEAF_MIB;

void *sheaf_pool_take(sheaf_pool *pool, int64_t bytes)
{
    pool->bytes += bytes;
    if (!pool->device || bytes == 0 || pool->status != SHEAF_OK)
        return NULL;
    pool->status = pool->count < SHEAF_POOL_ARRAYS
                       ? pool->device->ops->allocate(bytes, &pool->arrays[pool->count])
                       : sheaf_fail(SHEAF_FAILED, "a pool holds at most %d arrays", SHEAF_POOL_ARRAYS);
    return pool->status == SHEAF_OK ? pool->arrays[pool->count++] : NULL;
}

static sheaf_status upload(sheaf_device *device, void *array, const void *host, int64_t bytes)
{
    if (device->kind == SHEAF_CPU || bytes < WORTH_A_FERRY)
        return sheaf_device_copy_now(device, array, host, bytes);
    sheaf_ferry ferry;
    sheaf_status status = sheaf_ferry_open(&ferry, device, bytes);
    if (status == SHEAF_OK)
        status = sheaf_ferry_upload(&ferry, array, host, bytes);
    sheaf_ferry_close(&ferry);
    return status;
}

void *sheaf_pool_copy(sheaf_pool *pool, const void *host, int64_t bytes)
{
    void *array = sheaf_pool_take(pool, bytes);
    if (array)
        pool->status = upload(pool->device, array, host, bytes);
    return array;
}

void sheaf_pool_release(sheaf_pool *pool)
{
    while (pool->count > 0)
        pool->device->ops->release(pool->arrays[--pool->count]);
}
