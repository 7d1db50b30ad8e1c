#include "query/deaths.h"

#include "common/text.h"
#include "rules/paths.h"
#include "store/deaths.h"

#include <signal.h>
#include <string.h>

// Those that end a process, as a rule. glibc names them only from 2.32.
#define NAME(signal) [SIG##signal] = #signal
static const char *const signal_names[] = {
    NAME(HUP),  NAME(INT),  NAME(QUIT), NAME(ILL),  NAME(TRAP), NAME(ABRT),
    NAME(BUS),  NAME(FPE),  NAME(KILL), NAME(USR1), NAME(SEGV), NAME(USR2),
    NAME(PIPE), NAME(ALRM), NAME(TERM), NAME(XCPU), NAME(XFSZ), NAME(SYS),
};

static const char *last_task(const struct death *death)
{
    return death->stack_count ? death->stacks->task : "";
}

// Where the kernel does not tell the status, each Metaflow step would seem to die in its task.
static bool was_at_work(const struct death *death)
{
    struct label step;
    return *last_task(death) && (death->cause != WIRE__CAUSE__UNKNOWN_CAUSE ||
                                 !labels_find(death->process.labels, "metaflow.step", &step));
}

static bool is_selected(const struct profile *profile, const struct death *death)
{
    const struct node_row *node = profile_find_node(profile, death->node);
    return node &&
           profile_selects_process(profile, node, death->process.pid, death->process.start_ticks,
                                   death->process.labels) &&
           (!profile->selection.only_process ||
            deaths_find_process(profile, death, &(uint32_t){0})) &&
           MAX(death->time_ns, 0) >= profile->selection.from_ns &&
           death->time_ns < profile->selection.to_ns;
}

void deaths_init(struct deaths *deaths, const struct profile *profile)
{
    *deaths = (struct deaths){0};
    recording_read_deaths(profile->recording, MAX_DEATHS_LISTED, &deaths->texts, &deaths->list);
    size_t kept = 0;
    array_each(death, &deaths->list)
        if (is_selected(profile, death) &&
            (death->cause != WIRE__CAUSE__UNKNOWN_CAUSE || was_at_work(death)))
            deaths->list.items[kept++] = *death;
    deaths->list.count = kept;
}

void deaths_fini(struct deaths *deaths)
{
    array_fini(&deaths->list);
    arena_fini(&deaths->texts);
}

bool deaths_find_process(const struct profile *profile, const struct death *death, uint32_t *index)
{
    for (*index = 0; *index < profile->processes.count; ++*index) {
        const struct profile_process *process = &profile->processes.items[*index];
        if (process->row.pid == death->process.pid &&
            process->row.start_ticks == death->process.start_ticks &&
            profile->nodes.items[process->node].id == death->node)
            return true;
    }
    return false;
}

// Ray's libraries end their own actors with ray.kill(), which has them exit with 1.
static bool is_a_helper_s_end(const struct death *death)
{
    if (death->cause != WIRE__CAUSE__EXITED || !text_equal(death->process.role, "ray-actor") ||
        !death->stack_count)
        return false;
    char *lines = text_duplicate(death->stacks->stack), *rest = NULL;
    bool has_work = false;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *file = strstr(line, " (");
        has_work |= !file ||
                    code_classify(rulebook_of_frameworks(), file + 2, "").origin != ORIGIN_PLUMBING;
    }
    free(lines);
    return !has_work;
}

bool death_is_alarming(const struct death *death)
{
    if (death->cause == WIRE__CAUSE__OUT_OF_MEMORY)
        return true;
    if (death->cause != WIRE__CAUSE__SIGNALLED)
        return was_at_work(death) && !is_a_helper_s_end(death);
    bool is_rays = text_equal(death->process.role, "ray-worker") ||
                   text_equal(death->process.role, "ray-actor");
    bool is_asked_for = death->code == SIGINT || death->code == SIGTERM || death->code == SIGHUP ||
                        death->code == SIGPIPE;
    return !is_asked_for && (death->code != SIGKILL || !is_rays || was_at_work(death));
}

void death_describe_cause(const struct death *death, struct buffer *text)
{
    const char *name = death->code < COUNT_OF(signal_names) ? signal_names[death->code] : NULL;
    if (death->cause == WIRE__CAUSE__OUT_OF_MEMORY)
        buffer_append_text(text, "killed for running out of memory");
    else if (death->cause == WIRE__CAUSE__EXITED)
        buffer_format(text, "exited with status %u", death->code);
    else if (death->cause != WIRE__CAUSE__SIGNALLED)
        buffer_append_text(text, "ended for a cause that the kernel did not keep");
    else if (name)
        buffer_format(text, "killed by SIG%s", name);
    else
        buffer_format(text, "killed by signal %u", death->code);
}

void death_describe_process(const struct death *death, struct buffer *text)
{
    const struct listed_process *process = &death->process;
    buffer_format(text, "%s%s%s (pid %u) at %.1f s", process->role, *process->title ? " " : "",
                  process->title, process->pid, seconds_from_ns(MAX(death->time_ns, 0)));
}

void death_describe(const struct death *death, struct buffer *text)
{
    death_describe_process(death, text);
    buffer_append_text(text, ": ");
    death_describe_cause(death, text);
    buffer_format(text, ", with %.0f MiB resident", (double)death->resident_kib / KIB);
    if (death->limit_kib)
        buffer_format(text, " and a limit of %.0f", (double)death->limit_kib / KIB);
    if (*last_task(death))
        buffer_format(text, ", in task %.200s", last_task(death));
}
