#include "sampling/waits.h"

#include "common/text.h"
#include "model/sample.h"
#include "os/descriptors.h"
#include "os/procfs.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

// A job can read a million files. Past these many names, files go by their folder, and then all by
// their kind alone.
#define MAX_NAMES_OF_FILES 32
#define MAX_NAMES 256
#define MAX_RELATIVES 32
#define MAX_PEERS 4096
#define PEER_NOT_FOUND_ONCE (UINT64_MAX - 1)
#define PEER_UNNAMED UINT64_MAX
#define RETRY_NS (250 * MILLISECOND)
#define MAX_POLLED 2             // a library may add one of its own, to be woken by
#define TIME_BETWEEN_LOOKUPS 200 // times the cost of one

void wait_names_fini(struct wait_names *names)
{
    map_fini(&names->peers);
    buffer_fini(&names->sockets);
    intern_fini(&names->texts);
}

void wait_names_renew_if_due(struct wait_names *names, int64_t now_ns)
{
    if (now_ns < names->renewal_ns)
        return;
    names->renewal_ns = now_ns + HOUR;
    map_fini(&names->peers);
    intern_fini(&names->texts);
}

// The text's index, plus 1; or 0 if it is new, and there are too many.
static uint32_t admit(struct wait_names *names, const struct buffer *text, size_t limit)
{
    uint32_t index;
    if (intern_find(&names->texts, text->bytes, text->size, &index))
        return index + 1;
    return intern_count(&names->texts) < limit
               ? intern_add(&names->texts, text->bytes, text->size) + 1
               : 0;
}

static void name_file(struct wait_names *names, const char *path, struct buffer *text)
{
    const char *kind = text_starts_with(path, "/dev/") ? "device" : "file";
    buffer_format(text, "%s %s", kind, path);
    if (admit(names, text, MAX_NAMES_OF_FILES))
        return;
    buffer_truncate(text, strrchr(buffer_text(text), '/') - buffer_text(text));
    buffer_append_text(text, "/*");
    if (!admit(names, text, MAX_NAMES))
        buffer_truncate(text, strlen(kind));
}

// The other end of a pipe is a child's, the parent's or a sibling's, in that order.
static void append_pipe_peer(const struct discovery *discovery, pid_t pid, const char *link,
                             struct buffer *text)
{
    const struct process *own = map_get_pointer(&discovery->by_pid, pid);
    size_t tried = 0;
    for (int round = 0; own && round < 3; round++) {
        for (size_t i = discovery->processes.count; i-- > 0 && tried < MAX_RELATIVES;) {
            const struct process *other = discovery->processes.items[i];
            const bool is_related[] = {other->parent == pid, other->pid == own->parent,
                                       other->parent == own->parent};
            struct process_stat stat;
            if (other == own || !other->pid || !is_related[round])
                continue;
            tried++;
            if (process_has_open(other->pid, link) && procfs_stat(other->pid, &stat)) {
                buffer_format(text, " to %s (pid %d)", stat.name, other->pid);
                return;
            }
        }
    }
}

static bool name_peer(struct wait_names *names, struct peer_search *search, pid_t pid,
                      const char *name, const char *link, struct buffer *text)
{
    size_t length = strcspn(link, ":");
    bool is_pipe = *link == 'p', is_cheap = !is_pipe && names->sockets.size;
    uint64_t inode = strtoull(link + length + 2, NULL, 10), key = 2 * inode + is_pipe;
    uint64_t known = map_get(&names->peers, key);
    if (known && known < PEER_NOT_FOUND_ONCE) {
        buffer_append_text(text, intern_key(&names->texts, known - 1));
        return true;
    }
    buffer_append(text, link, length);
    if (!known && !is_pipe && !socket_is_tcp(pid, name))
        return true;
    int64_t start_ns = clock_now_ns(search->clock);
    int64_t *next_ns = is_pipe ? &search->next_pipe_ns : &search->next_socket_ns;
    if (known == PEER_UNNAMED || (!is_cheap && start_ns < *next_ns))
        return known == PEER_UNNAMED;
    if (!is_pipe && !is_cheap)
        socket_read_table(pid, &names->sockets);
    if (is_pipe)
        append_pipe_peer(search->discovery, pid, link, text);
    else
        socket_append_peer(buffer_text(&names->sockets), inode, text);
    *next_ns =
        MAX(start_ns, *next_ns) + (clock_now_ns(search->clock) - start_ns) * TIME_BETWEEN_LOOKUPS;

    if (names->peers.count == MAX_PEERS)
        map_clear(&names->peers);
    if (is_pipe && text->size == length &&
        !known) { // A new child may not have been discovered yet.
        *next_ns += RETRY_NS;
        map_put(&names->peers, key, PEER_NOT_FOUND_ONCE);
        return false;
    }
    if (!(known = admit(names, text, MAX_NAMES)))
        buffer_truncate(text, length);
    map_put(&names->peers, key, known ? known : PEER_UNNAMED);
    return true;
}

bool wait_names_is_due(const struct wait_names *names, const struct peer_search *search,
                       int64_t now_ns)
{
    return (names->is_socket_unknown &&
            (names->sockets.size || now_ns >= search->next_socket_ns)) ||
           (names->is_pipe_unknown && now_ns >= search->next_pipe_ns);
}

bool wait_names_find(struct wait_names *names, struct peer_search *search, struct memory *memory,
                     pid_t pid, struct thread_wait wait, struct buffer *text)
{
    struct pollfd polled = {.fd = (int)wait.arguments[0]};
    buffer_truncate(text, 0);
    if (wait.object == WAITS_ON_A_CHILD)
        buffer_append_text(text, WAIT_FOR_CHILD);
    if (wait.object == WAITS_FOR_A_TIME)
        buffer_append_text(text, WAIT_WITH_TIMEOUT);
    if (wait.object == WAITS_ON_EVENTS ||
        (wait.object == WAITS_ON_POLLED && wait.arguments[1] > MAX_POLLED))
        buffer_append_text(text, "any of several descriptors");
    if (text->size || wait.object == WAITS_ON_NOTHING_NAMED ||
        (wait.object == WAITS_ON_POLLED &&
         !(wait.arguments[1] && memory_read(memory, wait.arguments[0], sizeof polled, &polled))))
        return true;

    char name[32], link[PATH_MAX];
    snprintf(name, sizeof name, "fd/%d", polled.fd);
    if (!procfs_link(pid, name, link, sizeof link))
        return true;
    text_make_printable(link);
    if (*link == '/')
        name_file(names, link, text);
    if (!text_starts_with(link, "socket:[") && !text_starts_with(link, "pipe:["))
        return true;
    bool is_final = name_peer(names, search, pid, name, link, text);
    *(*link == 'p' ? &names->is_pipe_unknown : &names->is_socket_unknown) |= !is_final;
    return is_final;
}
