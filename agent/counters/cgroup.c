#include "counters/cgroup.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_LIMIT (INT64_C(1) << 62) // version 1 writes nearly 2^63

static bool lists(const char *controllers, const char *controller)
{
    char list[256], wanted[32];
    snprintf(list, sizeof list, ",%s,", controllers);
    snprintf(wanted, sizeof wanted, ",%s,", controller);
    return strstr(list, wanted);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != 0);
}

// Lines are "NUMBER:CONTROLLERS:PATH". Where both versions are mounted, the first has the
// controller.
static bool find_path(const char *controller, const char *membership, char path[PATH_MAX],
                      bool *is_v1)
{
    bool is_found = false;
    for (const char *line = membership; *line && !*is_v1; line = next_line(line)) {
        char controllers[128];
        *is_v1 =
            sscanf(line, "%*[0-9]:%127[^:\n]:", controllers) == 1 && lists(controllers, controller);
        if (*is_v1)
            is_found = sscanf(line, "%*[0-9]:%*[^:]:%4095[^\n]", path) == 1;
        else
            is_found |= sscanf(line, "0::%4095[^\n]", path) == 1;
    }
    return is_found;
}

// A file of the first `length` characters of `folder`; empty if there is none.
static const char *read_text(const char *folder, size_t length, const char *file,
                             struct buffer *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, file);
    int fd = file_open_regular(AT_FDCWD, path);
    bool is_read = fd >= 0 && file_read_all(fd, MIB, text);
    if (fd >= 0)
        close(fd);
    return is_read ? buffer_text(text) : "";
}

static bool has_member(const char *folder, pid_t pid)
{
    struct buffer text = {0};
    const char *line = read_text(folder, strlen(folder), "cgroup.procs", &text);
    while (*line && strtol(line, NULL, 10) != pid)
        line = next_line(line);
    bool is_member = *line;
    buffer_fini(&text);
    return is_member;
}

// Paths are relative to the root of our cgroup namespace, and start with "/.." for each level that
// they go above it. Returns how many, and moves past them.
static size_t skip_ascent(const char **path)
{
    size_t levels = 0;
    for (; text_starts_with(*path, "/..") && strchr("/", (*path)[3]); *path += 3)
        levels++;
    *path += text_equal(*path, "/");
    return levels;
}

// In a mount at `point` of the cgroup `root`. If that is further up than the path goes, the levels
// between have names that our namespace hides.
static char *find_folder(const char *point, const char *root, const char *path, pid_t pid)
{
    size_t root_levels = skip_ascent(&root), levels = skip_ascent(&path), length = strlen(root);
    if (levels > root_levels || (length && levels < root_levels) ||
        strncmp(path, root, length) != 0 || !strchr("/", path[length]))
        return NULL;
    struct buffer pattern = {0};
    buffer_append_text(&pattern, point);
    for (size_t i = levels; i < root_levels; i++)
        buffer_append_text(&pattern, "/*");
    buffer_append_text(&pattern, path + length);
    if (levels == root_levels)
        return (char *)pattern.bytes;

    char *folder = NULL;
    glob_t found = {0};
    glob(buffer_text(&pattern), GLOB_NOESCAPE | GLOB_NOSORT | GLOB_ONLYDIR, NULL, &found);
    for (size_t i = 0; !folder && i < found.gl_pathc; i++)
        folder = has_member(found.gl_pathv[i], pid) ? text_duplicate(found.gl_pathv[i]) : NULL;
    globfree(&found);
    buffer_fini(&pattern);
    return folder;
}

void cgroup_init_from(struct cgroup *cgroup, pid_t pid, const char *controller,
                      const char *membership, struct mount_view view)
{
    *cgroup = (struct cgroup){0};
    char path[PATH_MAX], root[PATH_MAX], point[2 * PATH_MAX], type[32], options[128];
    if (!find_path(controller, membership, path, &cgroup->is_v1))
        return;
    char *own_point = stpcpy(point, view.root);
    for (const char *line = view.mounts; *line && !cgroup->folder; line = next_line(line)) {
        const char *rest = strstr(line, " - ");
        if (!rest || !text_starts_with(rest, " - cgroup") ||
            sscanf(rest, " - %31s %*s %127s", type, options) != 2 ||
            !(cgroup->is_v1 ? text_equal(type, "cgroup") && lists(options, controller)
                            : text_equal(type, "cgroup2")) ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, own_point) != 2)
            continue;
        cgroup->folder = find_folder(point, root, path, pid);
        cgroup->root_length = strlen(point);
    }
}

// A container's mounts show only its own cgroup. So after ours come those of the first process,
// which on a host show every cgroup, and then the target's.
void cgroup_init(struct cgroup *cgroup, pid_t pid, const char *controller)
{
    struct buffer membership = {0}, mounts = {0};
    *cgroup = (struct cgroup){0};
    const pid_t viewers[] = {getpid(), 1, pid};
    bool is_read = procfs_read(pid, "cgroup", 64 * KIB, &membership);
    for (size_t i = 0; is_read && !cgroup->folder && i < COUNT_OF(viewers); i++) {
        char root[32];
        snprintf(root, sizeof root, "/proc/%d/root", viewers[i]);
        if (stat(root, &(struct stat){0}) == 0 &&
            procfs_read(viewers[i], "mountinfo", 4 * MIB, &mounts))
            cgroup_init_from(cgroup, pid, controller, buffer_text(&membership),
                             (struct mount_view){root, buffer_text(&mounts)});
    }
    buffer_fini(&membership);
    buffer_fini(&mounts);
}

struct cgroup cgroup_copy(const struct cgroup *cgroup)
{
    struct cgroup copy = *cgroup;
    copy.folder = cgroup->folder ? text_duplicate(cgroup->folder) : NULL;
    return copy;
}

void cgroup_fini(struct cgroup *cgroup)
{
    free(cgroup->folder);
    cgroup->folder = NULL;
}

static int64_t read_number(const char *folder, size_t length, const char *file, const char *key)
{
    struct buffer text = {0};
    int64_t number = text_number_after(read_text(folder, length, file, &text), key);
    buffer_fini(&text);
    return number;
}

// Moves from 0 to the cgroup itself, and on through its ancestors. False after the root.
static bool climb(const struct cgroup *cgroup, size_t *level)
{
    if (!cgroup->folder)
        return false;
    const char *slash = *level ? memrchr(cgroup->folder, '/', *level) : strchr(cgroup->folder, 0);
    *level = slash ? slash - cgroup->folder : 0;
    return *level && *level >= cgroup->root_length;
}

struct cpu_quota cgroup_find_cpu_quota(const struct cgroup *cgroup)
{
    struct cpu_quota tightest = {0};
    for (size_t level = 0; climb(cgroup, &level);) {
        const char *folder = cgroup->folder;
        int64_t quota_us =
            read_number(folder, level, cgroup->is_v1 ? "cpu.cfs_quota_us" : "cpu.max", "");
        int64_t period_us = quota_us <= 0   ? 0
                            : cgroup->is_v1 ? read_number(folder, level, "cpu.cfs_period_us", "")
                                            : read_number(folder, level, "cpu.max", " ");
        int64_t millicores = period_us > 0 ? MAX(quota_us * 1000 / period_us, 1) : 0;
        if (millicores && (!tightest.millicores || millicores < tightest.millicores))
            tightest = (struct cpu_quota){millicores, level};
    }
    return tightest;
}

struct throttling cgroup_read_throttling(const struct cgroup *cgroup, struct cpu_quota quota)
{
    struct buffer text = {0};
    const char *counts =
        quota.millicores ? read_text(cgroup->folder, quota.level, "cpu.stat", &text) : "";
    struct throttling throttling = {text_number_after(counts, "nr_periods "),
                                    text_number_after(counts, "nr_throttled ")};
    buffer_fini(&text);
    return throttling;
}

int64_t cgroup_limit_bytes(const struct cgroup *cgroup)
{
    const char *file = cgroup->is_v1 ? "memory.limit_in_bytes" : "memory.max";
    int64_t lowest = NO_LIMIT;
    for (size_t level = 0; climb(cgroup, &level);) {
        int64_t limit = read_number(cgroup->folder, level, file, "");
        if (limit > 0)
            lowest = MIN(lowest, limit);
    }
    return lowest == NO_LIMIT ? 0 : lowest;
}

// The kernel can take back the pages of files, so those count as room.
int64_t cgroup_room_bytes(const struct cgroup *cgroup)
{
    int64_t room = machine_read_memory().available_kib * (int64_t)KIB;
    const char *folder = cgroup->folder;
    for (size_t level = 0; climb(cgroup, &level);) {
        bool is_v1 = cgroup->is_v1;
        int64_t limit =
            read_number(folder, level, is_v1 ? "memory.limit_in_bytes" : "memory.max", "");
        if (limit > 0)
            room = MIN(room, limit -
                                 read_number(folder, level, "memory.stat",
                                             is_v1 ? "\ntotal_rss " : "anon ") -
                                 read_number(folder, level, "memory.stat",
                                             is_v1 ? "\ntotal_shmem " : "\nshmem "));
    }
    return MAX(room, 0);
}

int64_t cgroup_oom_kills(const struct cgroup *cgroup)
{
    const char *file = cgroup->is_v1 ? "memory.oom_control" : "memory.events";
    return cgroup->folder ? read_number(cgroup->folder, strlen(cgroup->folder), file, "\noom_kill ")
                          : -1;
}

struct machine_memory machine_read_memory(void)
{
    struct buffer file = {0};
    const char *text = file_read("/proc/meminfo", 4 * KIB - 1, &file) ? buffer_text(&file) : "";
    struct machine_memory memory = {text_number_after(text, "MemTotal:"),
                                    text_number_after(text, "MemAvailable:")};
    // Before Linux 3.14 the kernel makes no estimate, which is mostly these.
    if (memory.available_kib < 0)
        memory.available_kib = text_number_after(text, "MemFree:") +
                               text_number_after(text, "\nActive(file):") +
                               text_number_after(text, "\nInactive(file):");
    buffer_fini(&file);
    return memory;
}

int64_t machine_oom_kills(void)
{
    return read_number("/proc", strlen("/proc"), "vmstat", "\noom_kill ");
}
