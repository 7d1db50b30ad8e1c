#include "os/as_target.h"

#include "common/file.h"
#include "common/text.h"
#include "os/procfs.h"
#include "os/rooted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OVERRIDES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)

// The last of each line's four ids is the one for files.
static bool read_identity(pid_t pid, struct identity *identity)
{
    struct buffer status = {0};
    int64_t user = procfs_status_last(pid, "Uid:"), group = procfs_status_last(pid, "Gid:");
    char *next = procfs_read(pid, "status", MIB, &status)
                     ? strstr(buffer_text(&status), "\nGroups:\t")
                     : NULL;
    bool is_known = next && user >= 0 && group >= 0;
    *identity = (struct identity){user, .group = group};
    for (next += is_known ? strlen("\nGroups:\t") : 0;
         is_known && *next >= '0' && *next <= '9' && identity->group_count < MAX_GROUPS; next++)
        identity->groups[identity->group_count++] = strtoul(next, &next, 10);
    buffer_fini(&status);
    return is_known;
}

// glibc's setgroups() would change every thread.
static bool become(const struct identity *identity)
{
    bool has_groups = syscall(SYS_setgroups, identity->group_count, identity->groups) == 0;
    setfsgid(identity->group);
    setfsuid(identity->user);
    return has_groups && (gid_t)setfsgid(-1) == identity->group &&
           (uid_t)setfsuid(-1) == identity->user;
}

// Leaves in `overrides` those that were in effect. A seccomp filter can refuse even to lower them.
static bool swap_overrides(uint32_t *overrides)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    uint32_t wanted = *overrides;
    *overrides = sets->effective & OVERRIDES;
    sets->effective = (sets->effective & ~OVERRIDES) | wanted;
    return *overrides == wanted || syscall(SYS_capset, &header, sets) == 0;
}

bool as_target_enter(struct as_target *as_target, pid_t pid)
{
    struct identity theirs;
    *as_target =
        (struct as_target){procfs_open(pid, "root"), .own = {geteuid(), .group = getegid()}};
    if (!swap_overrides(&as_target->own_capabilities) || as_target->root_fd < 0 ||
        !read_identity(pid, &theirs))
        return false;
    if (theirs.user == as_target->own.user)
        return true;
    as_target->own.group_count = getgroups(MAX_GROUPS, as_target->own.groups);
    as_target->has_switched = as_target->own.group_count >= 0;
    bool has_become = as_target->has_switched && become(&theirs);
    errno = EPERM;
    return has_become;
}

void as_target_leave(struct as_target *as_target)
{
    if (as_target->has_switched)
        become(&as_target->own);
    swap_overrides(&as_target->own_capabilities);
    if (as_target->root_fd >= 0)
        close(as_target->root_fd);
}

int open_as_target(const struct as_target *as_target, const char *path, const char *suffix)
{
    int handle = rooted_path_open(as_target->root_fd, path);
    if (handle < 0)
        return -1;
    char link[32], real[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    int fd = readlink(link, real, sizeof real - 1) > 0 && text_ends_with(real, suffix)
                 ? file_open_regular(AT_FDCWD, link)
                 : -1;
    close(handle);
    return fd;
}
