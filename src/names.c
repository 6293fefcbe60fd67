#include "src/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    int index;
} entry;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

int sheaf_names_find(const sheaf_names *names, const char *name)
{
    const entry *const *found = tfind(&(entry){name}, &names->tree, by_name);
    return found ? (*found)->index : -1;
}

sheaf_status sheaf_names_add(sheaf_names *names, const char *name, int *index)
{
    *index = sheaf_names_find(names, name);
    if (*index >= 0)
        return SHEAF_OK;
    SHEAF_CHECK(SHEAF_GROW(&names->items, names->count));
    entry *added = sheaf_zeroed(1, sizeof *added + strlen(name) + 1);
    if (added)
        *added = (entry){memcpy(added + 1, name, strlen(name) + 1), names->count};
    if (!added || !tsearch(added, &names->tree, by_name)) {
        free(added);
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    }
    *index = names->count;
    names->items[names->count++] = added->name;
    return SHEAF_OK;
}

void sheaf_names_release(sheaf_names *names)
{
    tdestroy(names->tree, free);
    free(names->items);
    *names = (sheaf_names){0};
}
