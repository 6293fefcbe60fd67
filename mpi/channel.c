#include "mpi/channel.h"

#include "src/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM = 16 };

sheaf_status sheaf_channel_init(sheaf_channel *channel, size_t item_size)
{
    *channel = (sheaf_channel){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .item_size = item_size};
    return SHEAF_NEW(&channel->items, ROOM * item_size);
}

void sheaf_channel_release(sheaf_channel *channel)
{
    free(channel->items);
}

void sheaf_channel_put(sheaf_channel *channel, const void *item)
{
    pthread_mutex_lock(&channel->mutex);
    while (channel->count == ROOM)
        pthread_cond_wait(&channel->changed, &channel->mutex);
    memcpy(channel->items + (size_t)(channel->first + channel->count++) % ROOM * channel->item_size, item,
           channel->item_size);
    pthread_cond_broadcast(&channel->changed);
    pthread_mutex_unlock(&channel->mutex);
}

bool sheaf_channel_poll(sheaf_channel *channel, void *item, double seconds)
{
    const double end = sheaf_now() + seconds;
    const struct timespec deadline = {(time_t)end, (long)(1e9 * (end - floor(end)))};
    pthread_mutex_lock(&channel->mutex);
    while (channel->count == 0 && !channel->closed &&
           pthread_cond_clockwait(&channel->changed, &channel->mutex, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const bool taken = channel->count > 0;
    if (taken) {
        memcpy(item, channel->items + (size_t)channel->first * channel->item_size, channel->item_size);
        channel->first = (channel->first + 1) % ROOM;
        channel->count--;
        pthread_cond_broadcast(&channel->changed);
    }
    pthread_mutex_unlock(&channel->mutex);
    return taken;
}

bool sheaf_channel_take(sheaf_channel *channel, void *item)
{
    const double for_ever = 1e9;
    return sheaf_channel_poll(channel, item, for_ever);
}

void sheaf_channel_close(sheaf_channel *channel)
{
    pthread_mutex_lock(&channel->mutex);
    channel->closed = true;
    pthread_cond_broadcast(&channel->changed);
    pthread_mutex_unlock(&channel->mutex);
}
