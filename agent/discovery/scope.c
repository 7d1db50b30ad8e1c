// An orphan's new parent says nothing of its old one. But a fork keeps its parent's image, whose
// addresses are random, and any child keeps its process group and session unless it asks for new
// ones.
#include "discovery/scope.h"

#include "common/text.h"

#define MAX_ANCESTORS 256

void family_fini(struct family *family)
{
    map_fini(&family->starts);
    map_fini(&family->images);
    map_fini(&family->groups);
    map_fini(&family->sessions);
}

static void count(struct map *counts, uint64_t key, int change)
{
    uint64_t sum = map_get(counts, key) + change;
    if (key && sum)
        map_put(counts, key, sum);
    else
        map_remove(counts, key);
}

static pid_t if_own(const struct map *own, pid_t leader, pid_t pid)
{
    return leader == pid || map_get(own, leader) ? leader : 0;
}

// A root that is itself a fork shares its image with outsiders, as one that leads no group shares
// that.
struct membership family_join(struct family *family, pid_t pid, const struct process_stat *stat,
                              bool is_root)
{
    bool owns_image = !stat->is_fork || map_get(&family->images, stat->image);
    struct membership membership = {pid, if_own(&family->groups, stat->group, pid),
                                    if_own(&family->sessions, stat->session, pid),
                                    owns_image && stat->is_image_shown ? stat->image : 0};
    if (is_root && (!family->starts.count || stat->start_ticks < family->first_ticks))
        family->first_ticks = stat->start_ticks;
    map_put(&family->starts, pid, stat->start_ticks + 1);
    count(&family->images, membership.image, 1);
    count(&family->groups, membership.group, 1);
    count(&family->sessions, membership.session, 1);
    return membership;
}

static void drop_marks(struct family *family, struct membership membership)
{
    count(&family->images, membership.image, -1);
    count(&family->groups, membership.group, -1);
    count(&family->sessions, membership.session, -1);
}

void family_update(struct family *family, struct membership *membership,
                   const struct process_stat *stat)
{
    struct membership earlier = *membership;
    *membership = family_join(family, earlier.pid, stat, false);
    drop_marks(family, earlier);
}

void family_leave(struct family *family, struct membership membership)
{
    map_remove(&family->starts, membership.pid);
    drop_marks(family, membership);
}

// A shell puts the commands of a pipeline into the group of the first, but stays in their session.
static bool is_orphan_of(const struct family *family, const struct process_stat *child,
                         const struct process_stat *parent)
{
    return (child->is_fork && map_get(&family->images, child->image)) ||
           map_get(&family->sessions, child->session) ||
           (map_get(&family->groups, child->group) && parent->session != child->session);
}

bool family_has(const struct family *family, const struct scope *scope,
                const struct process_stat *stat)
{
    // Nothing older than the roots can descend from them.
    struct process_stat child = *stat;
    for (int i = 0; i < MAX_ANCESTORS && child.start_ticks >= family->first_ticks; i++) {
        struct process_stat parent = {0};
        bool has_parent = child.parent > 0 && procfs_stat(child.parent, &parent);
        if (scope->ends_at_raylet && text_equal(child.name, "raylet"))
            return false;
        if (has_parent && map_get(&family->starts, child.parent) == parent.start_ticks + 1)
            return true;
        // What a raylet starts has its marks too.
        if (!(scope->ends_at_raylet && parent.start_ticks >= family->first_ticks) &&
            is_orphan_of(family, &child, &parent))
            return true;
        if (!has_parent)
            return false;
        child = parent;
    }
    return false;
}
