/* Distinct names, numbered in the order in which they first came. */
#pragma once

#include "src/status.h"

typedef struct {
    const char **items;
    int count;
    void *tree;
} sheaf_names;

/* Keeps a copy if it is new. Either way `*index` is its number. */
sheaf_status sheaf_names_add(sheaf_names *names, const char *name, int *index);

/* -1 if it is not there. */
int sheaf_names_find(const sheaf_names *names, const char *name);

void sheaf_names_release(sheaf_names *names);
