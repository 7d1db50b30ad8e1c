#include "os/procfs.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

struct path {
    char text[96];
};

static struct path path_of(pid_t pid, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

int procfs_open(pid_t pid, const char *name)
{
    return open(path_of(pid, name).text, O_RDONLY | O_CLOEXEC);
}

bool procfs_read(pid_t pid, const char *name, size_t limit, struct buffer *contents)
{
    return file_read(path_of(pid, name).text, limit, contents);
}

bool procfs_link(pid_t pid, const char *name, char *target, size_t capacity)
{
    ssize_t length = readlink(path_of(pid, name).text, target, capacity - 1);
    target[MAX(length, 0)] = 0;
    return length > 0;
}

// Most ticks parse a thread's fifty numbers, where the C library would add half to the read's cost.
static uint64_t take_number(const char **text)
{
    const char *at = *text + (**text == ' ');
    bool is_negative = *at == '-';
    uint64_t number = 0;
    for (at += is_negative; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (*at - '0');
    *text = at;
    return is_negative ? -number : number;
}

bool procfs_parse_stat(const char *text, struct process_stat *stat)
{
    // Numbered as in proc(5).
    enum {
        PPID = 4,
        GROUP,
        SESSION,
        FLAGS = 9,
        MINOR_FAULTS,
        CHILDREN_FAULTS,
        UTIME = 14,
        STIME,
        CHILDREN_UTIME,
        CHILDREN_STIME,
        START = 22,
        VSIZE,
        CODE = 26,
        STACK = 28,
        PROCESSOR = 39,
        EXIT_CODE = 52,
        END
    };

    // The name may hold anything, parentheses too.
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || strlen(close) < 4)
        return false;
    uint64_t fields[END];
    const char *next = close + 3;
    for (int i = PPID; i < END; i++)
        fields[i] = take_number(&next);

    int64_t tick_ns = SECOND / sysconf(_SC_CLK_TCK);
    *stat = (struct process_stat){
        .state = close[2],
        .parent = (pid_t)fields[PPID],
        .group = (pid_t)fields[GROUP],
        .session = (pid_t)fields[SESSION],
        .core = (int)fields[PROCESSOR],
        .is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
        .is_fork = fields[FLAGS] & PF_FORKNOEXEC,
        .is_image_shown = fields[STACK] != 0,
        .cpu_ns = (int64_t)(fields[UTIME] + fields[STIME]) * tick_ns,
        .children_cpu_ns = (int64_t)(fields[CHILDREN_UTIME] + fields[CHILDREN_STIME]) * tick_ns,
        .start_ticks = fields[START],
        .virtual_size = fields[VSIZE],
        .image = fields[CODE] ^ fields[STACK],
        .minor_faults = fields[MINOR_FAULTS],
        .children_faults = fields[CHILDREN_FAULTS],
        .exit_status = (int)fields[EXIT_CODE],
    };
    memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
    return true;
}

bool procfs_stat(pid_t pid, struct process_stat *stat)
{
    char text[1024];
    int fd = procfs_open(pid, "stat");
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(length, 0)] = 0;
    return procfs_parse_stat(text, stat);
}

static int64_t status_number(pid_t pid, const char *key, bool last)
{
    char line_start[32];
    snprintf(line_start, sizeof line_start, "\n%s", key);
    struct buffer status = {0};
    int64_t number = -1;
    char *next =
        procfs_read(pid, "status", MIB, &status) ? strstr(buffer_text(&status), line_start) : NULL;
    if (next) {
        next += strlen(line_start);
        do
            number = strtoll(next, &next, 10);
        while (last && next[0] == '\t' && isdigit(next[1]));
    }
    buffer_fini(&status);
    return number;
}

int64_t procfs_status_first(pid_t pid, const char *key)
{
    return status_number(pid, key, false);
}

int64_t procfs_status_last(pid_t pid, const char *key)
{
    return status_number(pid, key, true);
}

int64_t procfs_cpu_ns(pid_t pid)
{
    // What clock_getcpuclockid() computes, without the system call by which it checks.
    return clock_read_ns((clockid_t)(~(uint32_t)pid << 3 | 2));
}

uint64_t procfs_pid_namespace(pid_t pid)
{
    struct stat status;
    return stat(path_of(pid, "ns/pid").text, &status) == 0 ? status.st_ino : 0;
}

void procfs_list(const char *folder, pid_list *ids)
{
    ids->count = 0;
    DIR *stream = opendir(folder);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (isdigit(entry->d_name[0]))
            array_push(ids, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(stream);
}

size_t procfs_count_threads(pid_t pid)
{
    struct stat status; // a folder has two links, and one for each folder in it
    return stat(path_of(pid, "task").text, &status) == 0 ? MAX(status.st_nlink, 2) - 2 : 0;
}

void procfs_list_threads(pid_t pid, pid_list *tids)
{
    procfs_list(path_of(pid, "task").text, tids);
}

// Moves to the next descriptor that has a path.
static const struct dirent *next_open_file(DIR *stream, size_t *limit, char path[PATH_MAX])
{
    for (const struct dirent *entry; stream && *limit && (entry = readdir(stream));) {
        --*limit;
        ssize_t length = readlinkat(dirfd(stream), entry->d_name, path, PATH_MAX - 1);
        path[MAX(length, 0)] = 0;
        if (path[0] == '/' || text_starts_with(path, "pipe:"))
            return entry;
    }
    return NULL;
}

void procfs_open_files(pid_t pid, size_t limit, struct buffer *paths)
{
    buffer_truncate(paths, 0);
    DIR *stream = opendir(path_of(pid, "fd").text);
    for (char path[PATH_MAX]; next_open_file(stream, &limit, path);)
        buffer_append(paths, path, strlen(path) + 1);
    if (stream)
        closedir(stream);
}

int procfs_reopen(pid_t pid, const char *path, size_t limit)
{
    DIR *stream = opendir(path_of(pid, "fd").text);
    char found[PATH_MAX];
    int fd = -1;
    for (const struct dirent *entry; fd < 0 && (entry = next_open_file(stream, &limit, found));)
        if (strcmp(found, path) == 0)
            fd = file_open_regular(dirfd(stream), entry->d_name);
    if (stream)
        closedir(stream);
    return fd;
}

pid_t procfs_last_pid(int loadavg_fd)
{
    char text[128];
    ssize_t length = pread(loadavg_fd, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = 0;
    const char *last = strrchr(text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool procfs_is_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}
