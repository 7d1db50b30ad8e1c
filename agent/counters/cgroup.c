#include "counters/cgroup.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

#include <string.h>
#include <unistd.h>

#define NO_LIMIT (INT64_C(1) << 62) // version 1 writes nearly 2^63

static bool lists_memory(const char *controllers)
{
    char list[256];
    snprintf(list, sizeof list, ",%s,", controllers);
    return strstr(list, ",memory,");
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != 0);
}

// Lines are "NUMBER:CONTROLLERS:PATH". Where both versions are mounted, the first has the memory.
static bool find_path(const char *membership, char path[PATH_MAX], bool *is_v1)
{
    bool is_found = false;
    for (const char *line = membership; *line && !*is_v1; line = next_line(line)) {
        char controllers[128];
        *is_v1 = sscanf(line, "%*[0-9]:%127[^:\n]:", controllers) == 1 && lists_memory(controllers);
        if (*is_v1)
            is_found = sscanf(line, "%*[0-9]:%*[^:]:%4095[^\n]", path) == 1;
        else
            is_found |= sscanf(line, "0::%4095[^\n]", path) == 1;
    }
    return is_found && !strstr(path, "/.."); // outside our cgroup namespace
}

void cgroup_init_from(struct cgroup *cgroup, const char *membership, const char *mounts)
{
    *cgroup = (struct cgroup){0};
    char path[PATH_MAX], root[PATH_MAX], point[PATH_MAX], type[32], options[128];
    if (!find_path(membership, path, &cgroup->is_v1))
        return;
    for (const char *line = mounts; *line; line = next_line(line)) {
        const char *rest = strstr(line, " - ");
        if (!rest || !text_starts_with(rest, " - cgroup") ||
            sscanf(rest, " - %31s %*s %127s", type, options) != 2 ||
            !(cgroup->is_v1 ? text_equal(type, "cgroup") && lists_memory(options)
                            : text_equal(type, "cgroup2")) ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, point) != 2)
            continue;
        // A container may see only its own part of the tree.
        size_t hidden = text_equal(root, "/") ? 0 : strlen(root);
        if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/'))
            continue;
        struct buffer folder = {0};
        buffer_format(&folder, "%s%s", point, path + hidden);
        cgroup->folder = (char *)folder.bytes;
        cgroup->root_length = strlen(point);
        return;
    }
}

void cgroup_init(struct cgroup *cgroup, pid_t pid)
{
    struct buffer membership = {0}, mounts = {0};
    *cgroup = (struct cgroup){0};
    if (procfs_read(pid, "cgroup", 64 * KIB, &membership) &&
        procfs_read(getpid(), "mountinfo", 4 * MIB, &mounts))
        cgroup_init_from(cgroup, buffer_text(&membership), buffer_text(&mounts));
    buffer_fini(&membership);
    buffer_fini(&mounts);
}

void cgroup_fini(struct cgroup *cgroup)
{
    free(cgroup->folder);
    cgroup->folder = NULL;
}

// The number after `key` in a file of the first `length` characters of `folder`; else -1.
static int64_t read_number(const char *folder, size_t length, const char *file, const char *key)
{
    char path[PATH_MAX], *end;
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, file);
    struct buffer text = {0};
    const char *found = file_read(path, 64 * KIB, &text) ? strstr(buffer_text(&text), key) : NULL;
    int64_t number = found ? strtoll(found + strlen(key), &end, 10) : -1;
    if (found && end == found + strlen(key))
        number = -1;
    buffer_fini(&text);
    return number;
}

int64_t cgroup_limit_bytes(const struct cgroup *cgroup)
{
    const char *folder = cgroup->folder,
               *file = cgroup->is_v1 ? "memory.limit_in_bytes" : "memory.max";
    int64_t lowest = NO_LIMIT;
    for (size_t length = folder ? strlen(folder) : 0; length && length >= cgroup->root_length;
         length--) {
        int64_t limit =
            folder[length] && folder[length] != '/' ? -1 : read_number(folder, length, file, "");
        if (limit > 0)
            lowest = MIN(lowest, limit);
    }
    return lowest == NO_LIMIT ? 0 : lowest;
}

int64_t cgroup_oom_kills(const struct cgroup *cgroup)
{
    const char *file = cgroup->is_v1 ? "memory.oom_control" : "memory.events";
    return cgroup->folder ? read_number(cgroup->folder, strlen(cgroup->folder), file, "\noom_kill ")
                          : -1;
}

int64_t machine_oom_kills(void)
{
    return read_number("/proc", strlen("/proc"), "vmstat", "\noom_kill ");
}
