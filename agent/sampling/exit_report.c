#include "sampling/exit_report.h"

#include "common/text.h"
#include "discovery/inventory.h"
#include "os/exit_watch.h"
#include "wire/message.h"

#include <signal.h>
#include <sys/wait.h>

#define MAX_THREADS 32
#define MAX_STACK_SIZE (16 * KIB)

struct exit_report {
    struct arena arena;
    Wire__Death death;
    struct cgroup cgroup;
    int64_t cgroup_kills, machine_kills;
};

static char *describe_stack(const struct dictionary *dictionary, uint32_t stack,
                            struct arena *arena)
{
    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(dictionary, stack, frames);
    struct buffer text = {0};
    for (size_t i = 0; i < depth; i++) {
        size_t start = text.size;
        dictionary_describe_frame(dictionary, frames[i], &text);
        text_make_printable((char *)text.bytes + start);
        buffer_append_text(&text, "\n");
    }
    // The leaf's end matters more.
    const char *kept = buffer_text(&text);
    if (text.size > MAX_STACK_SIZE)
        kept = strchr(kept + text.size - MAX_STACK_SIZE, '\n') + 1;
    char *copy = arena_text(arena, kept);
    buffer_fini(&text);
    return copy;
}

static int by_suspicion(const void *a, const void *b)
{
    const struct thread *first = *(struct thread *const *)a, *second = *(struct thread *const *)b;
    int order = COMPARE(sample_has_own_task(second->sample), sample_has_own_task(first->sample));
    order = order ? order
                  : COMPARE(second->held_bytes / (int64_t)MIB, first->held_bytes / (int64_t)MIB);
    order = order ? order
                  : COMPARE(state_is_running(second->sample.state),
                            state_is_running(first->sample.state));
    return order ? order : COMPARE(first->kernel.tid, second->kernel.tid);
}

struct exit_report *exit_report_create(const struct memory_attribution *rss,
                                       const thread_list *threads,
                                       const struct thread_context *context, int64_t machine_kills)
{
    struct exit_report *report = NEW(struct exit_report);
    *report = (struct exit_report){.death = WIRE__DEATH__INIT,
                                   .cgroup = rss->cgroup,
                                   .cgroup_kills = rss->oom_kills[0],
                                   .machine_kills = machine_kills};
    if (rss->cgroup.folder)
        report->cgroup.folder = arena_text(&report->arena, rss->cgroup.folder);
    Wire__Death *death = &report->death;
    death->time_ns = clock_now_ns(context->recorder->clock);
    death->resident_kib = rss_total_kib(rss->rss);
    death->limit_kib = rss->rss.limit_kib;

    const struct dictionary *dictionary = &context->recorder->encoder.dictionary;
    struct arena *arena = &report->arena;
    thread_list sorted = {0};
    array_reserve(&sorted, threads->count);
    array_each(thread, threads)
        if ((*thread)->sample.state != STATE_ABSENT)
            array_push(&sorted, *thread);
    array_sort(&sorted, by_suspicion);
    death->n_threads = MIN(sorted.count, MAX_THREADS);
    death->threads = ARENA_NEW(arena, Wire__Death__Thread *, death->n_threads);
    for (size_t i = 0; i < death->n_threads; i++) {
        const struct thread *thread = sorted.items[i];
        Wire__Death__Thread *last = death->threads[i] =
            message_create(&wire__death__thread__descriptor, arena);
        last->tid = thread->kernel.tid;
        last->name = arena_text(
            arena,
            dictionary_string(dictionary, recorder_add_name(context->recorder, thread->name)));
        if (thread->sample.task_source != TASK_SOURCE_ASYNCIO)
            last->task = arena_text(arena, dictionary_string(dictionary, thread->sample.task));
        last->state = thread->sample.state;
        last->stack = describe_stack(dictionary, thread->sample.stack, arena);
    }
    array_fini(&sorted);
    return report;
}

void exit_report_destroy(struct exit_report *report)
{
    if (report)
        arena_fini(&report->arena);
    free(report);
}

// The kernel counts its kills, and does not say whose they were.
static bool memory_ran_out(const struct exit_report *report)
{
    int64_t cgroup_kills = cgroup_oom_kills(&report->cgroup);
    return machine_oom_kills() > report->machine_kills &&
           (cgroup_kills < 0 || cgroup_kills > report->cgroup_kills);
}

void exit_report_send(struct exit_report *report, const struct program *program,
                      struct recorder *recorder)
{
    Wire__Death *death = &report->death;
    int status = exit_watch_status(program->exit_watch_fd, program->pid, program->start_ticks);
    if (status != STATUS_UNKNOWN) {
        death->cause = WIFEXITED(status) ? WIRE__CAUSE__EXITED : WIRE__CAUSE__SIGNALLED;
        death->code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    }
    bool may_be_killed =
        status == STATUS_UNKNOWN || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    if (may_be_killed && memory_ran_out(report)) {
        death->cause = WIRE__CAUSE__OUT_OF_MEMORY;
        death->code = SIGKILL;
    }
    if (status == 0)
        death->n_threads = 0;
    death->process = inventory_describe(program, &recorder->user_labels, &report->arena);
    attachments_add_death(&recorder->attachments, death);
}
