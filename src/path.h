/* File names, and the few things that are done to files by name. */
#pragma once

#include "src/status.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    char text[PATH_MAX];
} sheaf_path;

sheaf_status sheaf_path_format(sheaf_path *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
sheaf_status sheaf_path_absolute(sheaf_path *path, const char *name);

/* The same, without any "." or ".." or a last slash, so that most spellings of a name that is yet to be made agree. */
sheaf_status sheaf_path_plain(sheaf_path *path, const char *name);

/* Of "a/b/c.h5": "a/b", "c.h5" and "c". The ending .nii.gz counts as one. */
sheaf_path sheaf_path_folder(const char *name);
const char *sheaf_path_base(const char *name);
sheaf_path sheaf_path_stem(const char *name);

/* Whatever the letter case. */
bool sheaf_path_ends_with(const char *name, const char *ending);
bool sheaf_path_is_tiff(const char *name);

bool sheaf_path_exists(const char *name);
bool sheaf_path_is_folder(const char *name);
bool sheaf_path_same_file(const char *a, const char *b);

/* Checks that files can be made in a folder, which need not exist yet if it `may_be_new`. */
sheaf_status sheaf_folder_check(const char *name, bool may_be_new);

/* With any missing parents. */
sheaf_status sheaf_folder_make(const char *name);
bool sheaf_folder_has_files(const char *name);

/* Renames, and syncs the folder so that the new name outlasts a crash. */
sheaf_status sheaf_path_rename(const char *from, const char *to);

/* A stream that is written as NAME.new, and gets its name only if all went well: `status`, and the writing. Otherwise
 * it is removed. With `commit`, it also outlasts a crash of the host. */
sheaf_status sheaf_file_create(const char *name, FILE **file);
sheaf_status sheaf_file_close(const char *name, FILE *file, sheaf_status status);
sheaf_status sheaf_file_commit(const char *name, FILE *file, sheaf_status status);

/* A failure whose message ends with errno's. */
#define sheaf_fail_errno(status, name, action) sheaf_fail(status, "%s: cannot %s: %m", name, action)
