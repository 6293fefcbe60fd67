#include "src/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

sheaf_status sheaf_path_format(sheaf_path *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof path->text)
        return sheaf_fail(SHEAF_BAD_INPUT, "%.60s...: the name is longer than %d bytes", path->text, PATH_MAX - 1);
    return SHEAF_OK;
}

sheaf_status sheaf_path_absolute(sheaf_path *path, const char *name)
{
    sheaf_path here;
    if (name[0] == '/')
        return sheaf_path_format(path, "%s", name);
    if (!getcwd(here.text, sizeof here.text))
        return sheaf_fail_errno(SHEAF_BAD_INPUT, name, "find the current folder");
    return sheaf_path_format(path, "%s/%s", here.text, name);
}

sheaf_status sheaf_path_plain(sheaf_path *path, const char *name)
{
    sheaf_path absolute;
    char *end = path->text, *rest = NULL;
    SHEAF_CHECK(sheaf_path_absolute(&absolute, name));
    *end = '\0';
    for (char *part = strtok_r(absolute.text, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        if (strcmp(part, "..") == 0 && end > path->text)
            *(end = strrchr(path->text, '/')) = '\0';
        else if (strcmp(part, ".") != 0)
            end += sprintf(end, "/%s", part);
    return SHEAF_OK;
}

sheaf_path sheaf_path_folder(const char *name)
{
    sheaf_path copy, folder;
    snprintf(copy.text, sizeof copy.text, "%s", name);
    snprintf(folder.text, sizeof folder.text, "%s", dirname(copy.text));
    return folder;
}

const char *sheaf_path_base(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

sheaf_path sheaf_path_stem(const char *name)
{
    sheaf_path copy, stem;
    snprintf(copy.text, sizeof copy.text, "%s", name);
    snprintf(stem.text, sizeof stem.text, "%s", basename(copy.text));
    if (sheaf_path_ends_with(stem.text, ".nii.gz"))
        *strrchr(stem.text, '.') = '\0';
    char *dot = strrchr(stem.text, '.');
    if (dot && dot != stem.text)
        *dot = '\0';
    return stem;
}

bool sheaf_path_ends_with(const char *name, const char *ending)
{
    return strlen(name) >= strlen(ending) && strcasecmp(name + strlen(name) - strlen(ending), ending) == 0;
}

bool sheaf_path_is_tiff(const char *name)
{
    return sheaf_path_ends_with(name, ".tif") || sheaf_path_ends_with(name, ".tiff") ||
           sheaf_path_ends_with(name, ".btf");
}

bool sheaf_path_exists(const char *name)
{
    return access(name, F_OK) == 0;
}

bool sheaf_path_is_folder(const char *name)
{
    struct stat facts;
    return stat(name, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool sheaf_path_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

sheaf_status sheaf_folder_check(const char *name, bool may_be_new)
{
    sheaf_path folder;
    SHEAF_CHECK(sheaf_path_format(&folder, "%s", name));
    while (may_be_new && !sheaf_path_exists(folder.text) && strcmp(folder.text, ".") != 0)
        folder = sheaf_path_folder(folder.text);
    if (sheaf_path_exists(folder.text) && !sheaf_path_is_folder(folder.text))
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is a file, where a folder is wanted", folder.text);
    if (access(folder.text, W_OK | X_OK) != 0)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, folder.text, "write in this folder");
    return SHEAF_OK;
}

sheaf_status sheaf_folder_make(const char *name)
{
    sheaf_path prefix;
    for (size_t end = 1; end <= strlen(name); end++) {
        if (name[end] != '/' && name[end] != '\0')
            continue;
        SHEAF_CHECK(sheaf_path_format(&prefix, "%.*s", (int)end, name));
        if (mkdir(prefix.text, 0777) != 0 && errno != EEXIST)
            return sheaf_fail_errno(SHEAF_BAD_INPUT, prefix.text, "make the folder");
    }
    return SHEAF_OK;
}

sheaf_status sheaf_path_rename(const char *from, const char *to)
{
    if (rename(from, to) != 0)
        return sheaf_fail(SHEAF_FAILED, "cannot rename %s to %s: %m", from, to);
    const int folder = open(sheaf_path_folder(to).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder); /* some file systems refuse; the rename stands all the same */
        close(folder);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_file_create(const char *name, FILE **file)
{
    sheaf_path draft;
    SHEAF_CHECK(sheaf_path_format(&draft, "%s.new", name));
    *file = fopen(draft.text, "we");
    return *file ? SHEAF_OK : sheaf_fail_errno(SHEAF_FAILED, name, "make the file");
}

static sheaf_status finish(const char *name, FILE *file, sheaf_status status, bool lasting)
{
    sheaf_path draft;
    (void)sheaf_path_format(&draft, "%s.new", name);
    const bool spoilt = fflush(file) != 0 || ferror(file) || (lasting && fdatasync(fileno(file)) != 0);
    if ((fclose(file) != 0 || spoilt) && status == SHEAF_OK)
        status = sheaf_fail_errno(SHEAF_FAILED, name, "write the file");
    if (status == SHEAF_OK && lasting)
        status = sheaf_path_rename(draft.text, name);
    else if (status == SHEAF_OK && rename(draft.text, name) != 0)
        status = sheaf_fail_errno(SHEAF_FAILED, name, "make the file");
    if (status != SHEAF_OK)
        unlink(draft.text);
    return status;
}

sheaf_status sheaf_file_close(const char *name, FILE *file, sheaf_status status)
{
    return finish(name, file, status, false);
}

sheaf_status sheaf_file_commit(const char *name, FILE *file, sheaf_status status)
{
    return finish(name, file, status, true);
}

bool sheaf_folder_has_files(const char *name)
{
    DIR *folder = opendir(name);
    int entries = 0;
    while (folder && entries <= 2 && readdir(folder))
        entries++;
    if (folder)
        closedir(folder);
    return entries > 2; /* . and .. */
}
