#include "src/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Thread_local char message[SHEAF_MESSAGE_SIZE];

void sheaf_set_message(const char *format, ...)
{
    char text[SHEAF_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, sizeof message);
}

const char *sheaf_message(void)
{
    return message;
}

void sheaf_outcome_keep(sheaf_outcome *outcome, sheaf_status status)
{
    if (status <= outcome->status)
        return;
    outcome->status = status;
    memcpy(outcome->message, message, sizeof message);
}

sheaf_status sheaf_outcome_raise(const sheaf_outcome *outcome)
{
    if (outcome->status != SHEAF_OK)
        memcpy(message, outcome->message, sizeof message);
    return outcome->status;
}

void sheaf_reason_keep(char reason[SHEAF_REASON_SIZE], const char *text)
{
    const size_t length = strlen(text);
    text += length < SHEAF_REASON_SIZE ? 0 : length - (SHEAF_REASON_SIZE - 1);
    while ((*text & 0xc0) == 0x80)
        text++;
    snprintf(reason, SHEAF_REASON_SIZE, "%s", text);
}

/* Small pages take longer to come and go than a large array takes to fill. */
static void ask_for_huge_pages(char *memory, size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20, LEAST = 16 * HUGE_PAGE };
    const size_t lead = -(uintptr_t)memory % HUGE_PAGE;
    if (memory && bytes >= LEAST)
        madvise(memory + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *sheaf_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        sheaf_set_message("out of host memory: %zu times %zu bytes were wanted", count, size);
    ask_for_huge_pages(memory, count * size);
    return memory;
}

sheaf_status sheaf_resize(void **array, size_t count, size_t size)
{
    void *moved = reallocarray(*array, count, size);
    if (!moved)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    *array = moved;
    return SHEAF_OK;
}

sheaf_status sheaf_grow(void **array, size_t count, size_t size)
{
    const bool has_room = (count & (count - 1)) != 0; /* the room is a power of two */
    return has_room ? SHEAF_OK : sheaf_resize(array, count ? 2 * count : 1, size);
}
