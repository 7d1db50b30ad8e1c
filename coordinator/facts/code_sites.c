#include "facts/code_sites.h"

#include "common/text.h"

void code_sites_init(struct code_sites *sites, struct dictionary *dictionary,
                     const struct rulebook *rules)
{
    *sites = (struct code_sites){dictionary, .classes = {dictionary, .rules = rules}};
}

void code_sites_fini(struct code_sites *sites)
{
    stack_classes_fini(&sites->classes);
    intern_fini(&sites->keys);
    array_fini(&sites->list);
    array_fini(&sites->by_stack);
    map_fini(&sites->line_phases);
}

static struct frame leaf_of(const struct dictionary *dictionary, uint32_t stack)
{
    return stack ? dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame)
                 : (struct frame){0};
}

static uint32_t without_markers(const struct dictionary *dictionary, uint32_t stack)
{
    while (leaf_of(dictionary, stack).file == EMPTY_STRING && stack &&
           dictionary_stack(dictionary, stack).parent)
        stack = dictionary_stack(dictionary, stack).parent;
    return stack;
}

static struct code_site describe(struct code_sites *sites, uint32_t stack)
{
    struct dictionary *dictionary = sites->dictionary;
    struct stack_class class = stack_classes_find(&sites->classes, stack);
    struct code_site site = {
        .activity = class.activity, class.phase, class.own != EMPTY_STACK, class.waits_for_gpu};
    site.is_collecting = class.is_collecting;
    site.is_plumbing = class.origin == ORIGIN_PLUMBING;
    site.is_serving = class.is_serving;
    site.runs_a_loop = class.is_on_a_loop && !class.is_own_on_a_loop;
    site.is_installed = stack_classes_find(&sites->classes, class.own).origin == ORIGIN_PACKAGE;
    site.is_on_an_event_loop = class.is_own_on_a_loop;
    site.is_client = class.framework && class.framework->has_plain_clients;
    struct frame frame =
        leaf_of(dictionary, site.is_own ? class.own : without_markers(dictionary, stack));
    // A queue between processes unpickles in C, which leaves no frame.
    struct frame leaf = leaf_of(dictionary, without_markers(dictionary, stack));
    if (site.activity == ACTIVITY_QUEUEING &&
        text_ends_with(dictionary_string(dictionary, leaf.function), "get") &&
        text_ends_with(dictionary_string(dictionary, leaf.file), "/multiprocessing/queues.py"))
        site.activity = ACTIVITY_SERIALIZING;
    frame.line = site.is_own || frame.line == NATIVE_LINE ? frame.line : 0;
    site.frame = dictionary_add_frame(dictionary, frame);
    frame.line = frame.line == NATIVE_LINE ? NATIVE_LINE : 0;
    site.function = dictionary_add_frame(dictionary, frame);
    if (class.callee) {
        struct frame callee = leaf_of(dictionary, class.callee);
        site.callee = callee.function;
        // A subprocess need not be Python, and then its caller is all that we have.
        site.delegates =
            stack_classes_find(&sites->classes, class.callee).origin == ORIGIN_PLUMBING &&
            !text_ends_with(dictionary_string(dictionary, callee.file), "/subprocess.py");
    }
    return site;
}

uint32_t code_sites_find(struct code_sites *sites, uint32_t stack)
{
    array_extend_to(&sites->by_stack, stack);
    if (!sites->by_stack.items[stack]) {
        struct code_site site = describe(sites, stack);
        sites->by_stack.items[stack] = 1 + intern_add(&sites->keys, &site, sizeof site);
        if (sites->by_stack.items[stack] > sites->list.count)
            array_push(&sites->list, site);
    }
    return sites->by_stack.items[stack] - 1;
}

struct code_site code_sites_get(const struct code_sites *sites, uint32_t id)
{
    return sites->list.items[id];
}

struct code_site code_sites_of_stack(struct code_sites *sites, uint32_t stack)
{
    uint32_t number = stack < sites->by_stack.count ? sites->by_stack.items[stack] : 0;
    return code_sites_get(sites, number ? number - 1 : code_sites_find(sites, stack));
}

enum phase code_sites_phase(struct code_sites *sites, uint32_t stack)
{
    struct code_site site = code_sites_of_stack(sites, stack);
    return site.phase ? site.phase : (enum phase)map_get(&sites->line_phases, site.frame);
}

bool code_site_is_start_up(struct code_site site)
{
    return site.activity >= ACTIVITY_STARTING;
}

bool code_site_is_work(struct code_site site, enum state state, enum thread_role role,
                       bool counts_waits)
{
    if (state < STATE_BLOCKED)
        return site.is_own || role == THREAD_ROLE_TASK;
    if (site.delegates && site.activity != ACTIVITY_LOADING)
        return false;
    return role == THREAD_ROLE_TASK ||
           (counts_waits && site.is_own &&
            (role == THREAD_ROLE_MAIN || (role == THREAD_ROLE_ACTIVE && state == STATE_IO)));
}
