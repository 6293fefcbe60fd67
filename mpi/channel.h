/* A short queue of values between threads. */
#pragma once

#include "src/status.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    char *items;
    size_t item_size;
    int first, count;
    bool closed;
} sheaf_channel;

sheaf_status sheaf_channel_init(sheaf_channel *channel, size_t item_size);
void sheaf_channel_release(sheaf_channel *channel);

/* Waits for room. */
void sheaf_channel_put(sheaf_channel *channel, const void *item);

/* Waits for an item. False once the channel is closed and empty. */
bool sheaf_channel_take(sheaf_channel *channel, void *item);

/* The same, but also false after `seconds`. */
bool sheaf_channel_poll(sheaf_channel *channel, void *item, double seconds);

void sheaf_channel_close(sheaf_channel *channel);
