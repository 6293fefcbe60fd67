#include "src/machine.h"

#include "src/numeric.h"
#include "src/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int sheaf_host_cores(void)
{
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

/* What follows `lead` on the first line of a file that holds it. */
static bool find_after(const char *name, const char *lead, sheaf_path *rest)
{
    FILE *file = fopen(name, "re");
    char line[PATH_MAX];
    const char *found = NULL;
    while (file && !found && fgets(line, sizeof line, file))
        found = strstr(line, lead);
    if (found)
        sheaf_path_format(rest, "%.*s", (int)strcspn(found + strlen(lead), "\n"), found + strlen(lead));
    if (file)
        fclose(file);
    return found;
}

/* The least limit from this process's group up to the root. */
static int64_t group_limit(const char *lead, const char *mount, const char *limit_file)
{
    int64_t least = INT64_MAX;
    sheaf_path group, name, text;
    for (bool more = find_after("/proc/self/cgroup", lead, &group); more;) {
        if (sheaf_path_format(&name, "%s/%s/%s", mount, group.text, limit_file) == SHEAF_OK &&
            find_after(name.text, "", &text) && strtoll(text.text, NULL, 10) > 0)
            least = sheaf_min(least, strtoll(text.text, NULL, 10));
        more = strlen(group.text) > 1;
        group = sheaf_path_folder(group.text);
    }
    return least;
}

int64_t sheaf_host_memory(void)
{
    sheaf_path text;
    const int64_t available = find_after("/proc/meminfo", "MemAvailable:", &text)
                                  ? 1024 * strtoll(text.text, NULL, 10)
                                  : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return sheaf_min(available, sheaf_min(group_limit("0::", "/sys/fs/cgroup", "memory.max"),
                                          group_limit("memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")));
}
