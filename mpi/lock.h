/* Keeps a second run off an output. MPI-IO takes no lock against other programs; this one dies with its process. */
#pragma once

#include "src/path.h"

typedef struct {
    sheaf_path name;
    int descriptor;
    bool held;
} sheaf_lock;

/* Succeeds without `held` on a file system that has no locks. */
sheaf_status sheaf_lock_take(sheaf_lock *lock, const char *output);
void sheaf_lock_drop(sheaf_lock *lock);
