#include "os/container.h"

#include "common/text.h"
#include "os/procfs.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#define WHOLE_ID_DIGITS 64
#define HEXADECIMAL "0123456789abcdef"
#define DNS_NAME "[-.0-9a-z]"
#define POD_LOGS "/var/log/pods"

// Every runtime names a container's cgroup by its id: alone, or as in docker-ID.scope, crio-ID,
// cri-containerd-ID.scope and libpod-ID. Where containers are nested, the innermost is meant, and
// some hierarchies may end at an outer one.
void container_parse_cgroups(struct container *container, const char *cgroups)
{
    size_t depth = 0, deepest = 0;
    for (const char *at = cgroups; *at;) {
        size_t digits = strspn(at, HEXADECIMAL);
        if (digits == WHOLE_ID_DIGITS && ++depth > deepest) {
            deepest = depth;
            snprintf(container->id, sizeof container->id, "%.*s", CONTAINER_ID_DIGITS, at);
        }
        depth = *at == '\n' ? 0 : depth;
        at += MAX(digits, 1);
    }
}

// The kubelet mounts pods/UID/containers/NAME/NUMBER in each container, for its last message.
void container_parse_mounts(struct container *container, const char *mounts)
{
    for (const char *at = mounts; (at = strstr(at, "/pods/")); at++) {
        struct container found = *container;
        int end = 0;
        if (sscanf(at, "/pods/%39[-0-9a-f]/containers/%63" DNS_NAME "/%*8[0-9a-f]%n", found.pod_uid,
                   found.name, &end) == 2 &&
            end && at[end] == ' ') {
            *container = found;
            return;
        }
    }
}

// The kubelet has a folder NAMESPACE_POD_UID for each pod.
static void search_logs(struct container *container, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; !*container->pod && (entry = readdir(listing));) {
        struct container found = *container;
        if (sscanf(entry->d_name, "%63" DNS_NAME "_%253" DNS_NAME "_%39s", found.namespace,
                   found.pod, found.pod_uid) == 3 &&
            text_equal(found.pod_uid, container->pod_uid))
            *container = found;
    }
    closedir(listing);
}

static void read_id(struct container *container, pid_t pid)
{
    struct buffer cgroups = {0};
    if (procfs_read(pid, "cgroup", 64 * KIB, &cgroups))
        container_parse_cgroups(container, buffer_text(&cgroups));
    buffer_fini(&cgroups);
}

// A cgroup namespace hides the id of our own container, so it is left out without one too.
void container_find_id(struct container *container, pid_t pid)
{
    struct container ours = {0};
    read_id(container, pid);
    if (*container->id)
        read_id(&ours, getpid());
    if (text_equal(container->id, ours.id))
        *container->id = 0;
}

void container_find_pod(struct container *container, pid_t pid)
{
    struct buffer mounts = {0};
    if (procfs_read(pid, "mountinfo", 4 * MIB, &mounts))
        container_parse_mounts(container, buffer_text(&mounts));
    buffer_fini(&mounts);
    if (!*container->pod_uid)
        return;
    search_logs(container, POD_LOGS);
    search_logs(container, "/proc/1/root" POD_LOGS);
}
