// Folded stacks: "root;...;leaf SAMPLES", or BYTES.
#include "export/export.h"

#include <inttypes.h>

// What a line shows, so that two threads of one name share theirs.
struct key {
    uint32_t node, pid, thread, task, stack;
};

struct folded {
    struct intern keys, labels;
    ARRAY(int64_t) amounts;
};

// The format has no escapes.
static void write_name(FILE *stream, const char *name)
{
    for (; *name; name++)
        putc_unlocked(*name == ';' ? ':' : (unsigned char)*name < ' ' ? ' ' : *name, stream);
}

static void write_group(FILE *stream, const char *prefix, const char *name)
{
    fputs(prefix, stream);
    write_name(stream, name);
    putc_unlocked(';', stream);
}

static void write_stack(FILE *stream, const struct dictionary *dictionary, uint32_t stack,
                        struct buffer *text)
{
    uint32_t frames[MAX_STACK_DEPTH];
    size_t depth = dictionary_unwind(dictionary, stack, frames);
    if (!depth)
        fputs(MARKER_NO_FRAME, stream);
    for (size_t i = 0; i < depth; i++) {
        buffer_truncate(text, 0);
        dictionary_describe_frame(dictionary, frames[i], text);
        fputs(i ? ";" : "", stream);
        write_name(stream, buffer_text(text));
    }
}

static void fold(const struct profile *profile, const struct export_options *options,
                 const total_list *totals, struct folded *folded)
{
    unsigned groups = options->groups;
    struct buffer label = {0};
    array_each(total, totals) {
        const struct profile_thread *thread = &profile->threads.items[total->thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        struct key key = {.task = total->task, .stack = total->stack};
        if (groups & GROUP_NODE)
            key.node = process->node;
        if (groups & GROUP_PROCESS)
            key.pid = process->row.pid;
        if (groups & GROUP_THREAD) {
            buffer_truncate(&label, 0);
            profile_label_thread(profile, total->thread, &label);
            key.thread = intern_add_text(&folded->labels, buffer_text(&label));
        }
        uint32_t id = intern_add(&folded->keys, &key, sizeof key);
        array_extend_to(&folded->amounts, id);
        folded->amounts.items[id] += total_amount(total, options->metric);
    }
    buffer_fini(&label);
}

static void write_lines(const struct profile *profile, const struct export_options *options,
                        const struct folded *folded, FILE *stream)
{
    unsigned groups = options->groups;
    int64_t unit = options->metric == METRIC_MEMORY ? 1 : profile->run.nominal_period_ns;
    struct buffer text = {0};
    int64_t carried = unit / 2; // so that rounding does not change the sum
    for (uint32_t id = 0; id < folded->amounts.count; id++) {
        const struct key *key = intern_key(&folded->keys, id);
        carried += folded->amounts.items[id];
        int64_t samples = carried / unit;
        carried %= unit;
        if (!samples)
            continue;
        if (groups & GROUP_NODE)
            write_group(stream, "node:", profile->nodes.items[key->node].name);
        if (groups & GROUP_PROCESS)
            fprintf(stream, "process:%u;", key->pid);
        if (groups & GROUP_THREAD)
            write_group(stream, "thread:", intern_key(&folded->labels, key->thread));
        if (key->task != EMPTY_STRING)
            write_group(stream, "task:", dictionary_string(&profile->dictionary, key->task));
        write_stack(stream, &profile->dictionary, key->stack, &text);
        fprintf(stream, " %" PRId64 "\n", samples);
    }
    buffer_fini(&text);
}

bool export_raw(struct profile *profile, const struct export_options *options, FILE *stream,
                struct error *error)
{
    unsigned dimensions = BY_STACK | (options->groups & GROUP_TASK ? BY_TASK : 0) |
                          (options->groups & ~GROUP_TASK ? BY_THREAD : 0);
    total_list totals = {0};
    struct folded folded = {0};
    bool collected = totals_collect(profile, dimensions, &totals, error);
    if (collected) {
        fold(profile, options, &totals, &folded);
        write_lines(profile, options, &folded, stream);
    }
    array_fini(&totals);
    intern_fini(&folded.keys);
    intern_fini(&folded.labels);
    array_fini(&folded.amounts);
    return collected;
}
