// The kernel is given one name at a time, and follows no link and no "..". We read a link as text,
// so even those of /proc lead nowhere else, and go back up by the descriptors that led down.
#include "os/rooted_path.h"

#include "common/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40 // as the kernel has it
#define MAX_DEPTH 128

struct walk {
    int fds[MAX_DEPTH]; // the first is the root
    size_t depth, links;
    char path[PATH_MAX], *rest; // which is null after the last name
};

static void climb_to(struct walk *walk, size_t depth)
{
    while (walk->depth > depth)
        close(walk->fds[walk->depth--]);
}

// Puts the last name's target in its place.
static bool follow_link(struct walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->fds[walk->depth], "", target, sizeof target);
    if (length <= 0 || ++walk->links > MAX_LINKS)
        return false;
    size_t room = sizeof target - length;
    if ((size_t)snprintf(target + length, room, walk->rest ? "/%s" : "%s",
                         walk->rest ? walk->rest : "") >= room)
        return false;
    climb_to(walk, *target == '/' ? 0 : walk->depth - 1);
    walk->rest = memcpy(walk->path, target, strlen(target) + 1);
    return true;
}

static bool step(struct walk *walk, const char *name)
{
    if (!*name || text_equal(name, "."))
        return true;
    if (text_equal(name, "..")) {
        climb_to(walk, MAX(walk->depth, 1) - 1);
        return true;
    }
    int fd = walk->depth + 1 < MAX_DEPTH
                 ? openat(walk->fds[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return false;
    walk->fds[++walk->depth] = fd;
    struct stat status;
    return fstat(fd, &status) == 0 &&
           (S_ISLNK(status.st_mode) ? follow_link(walk) : S_ISDIR(status.st_mode) || !walk->rest);
}

int rooted_path_open(int root_fd, const char *path)
{
    struct walk walk = {{root_fd}, .rest = walk.path};
    bool is_found = snprintf(walk.path, sizeof walk.path, "%s", path) < (int)sizeof walk.path;
    while (is_found && walk.rest)
        is_found = step(&walk, strsep(&walk.rest, "/"));
    int fd = is_found && walk.depth ? walk.fds[walk.depth--] : -1;
    climb_to(&walk, 0);
    return fd;
}
