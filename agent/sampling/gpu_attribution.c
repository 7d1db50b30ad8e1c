#include "sampling/gpu_attribution.h"

#define MIN_SPACING_NS (5 * MILLISECOND)

static const struct gpu_sample *entry_at(const struct gpu_attribution *attribution, size_t number)
{
    return &attribution->entries[number % GPU_ATTRIBUTION_SIZE];
}

static size_t oldest(const struct gpu_attribution *attribution)
{
    return attribution->count - MIN(attribution->count, GPU_ATTRIBUTION_SIZE);
}

// A thread that waits for a GPU spins, by default. If none runs, the work is a task's, or else the
// main thread's.
static int likelihood(const struct thread *thread)
{
    if (thread->row == NO_ROW || !thread->visit_count)
        return 0;
    return 1 + 4 * sample_has_own_task(thread->sample) +
           2 * (state_is_running(thread->sample.state) || thread->is_fetching) +
           (thread->kernel.tid == thread->kernel.pid && !state_is_running(thread->sample.state));
}

// Equals take turns.
static const struct thread *choose(const thread_list *threads, size_t turn)
{
    const struct thread *best = NULL;
    size_t equals = 0;
    array_each(each, threads) {
        int order = COMPARE(likelihood(*each), best ? likelihood(best) : 1);
        equals = order > 0 ? 1 : equals + (order == 0);
        if (order > 0 || (order == 0 && hash_mix(turn, equals) % equals == 0))
            best = *each;
    }
    return best;
}

void gpu_attribution_note(struct gpu_attribution *attribution, const thread_list *threads,
                          int64_t now_ns)
{
    if (attribution->count &&
        now_ns - entry_at(attribution, attribution->count - 1)->time_ns < MIN_SPACING_NS)
        return;
    const struct thread *thread = choose(threads, attribution->count);
    if (!thread)
        return;
    struct gpu_sample *entry = &attribution->entries[attribution->count++ % GPU_ATTRIBUTION_SIZE];
    *entry = (struct gpu_sample){thread->row, thread->sample, .time_ns = now_ns};
    entry->sample.stack = thread->python_stack;
}

void gpu_attribution_restate(struct gpu_attribution *attribution,
                             const struct thread_context *context, const struct dictionary *from)
{
    struct dictionary *to = &context->recorder->encoder.dictionary;
    for (size_t i = 0; from != to && i < MIN(attribution->count, GPU_ATTRIBUTION_SIZE); i++) {
        struct gpu_sample *entry = &attribution->entries[i];
        struct thread_row row = dictionary_thread(from, entry->thread);
        row.process = context->process_row;
        row.name = dictionary_add_string(to, dictionary_string(from, row.name));
        entry->thread = dictionary_add_thread(to, row);
        entry->sample.stack = dictionary_copy_stack(to, from, entry->sample.stack);
        entry->sample.task = dictionary_add_string(to, dictionary_string(from, entry->sample.task));
    }
}

// The number after the last entry that is no later, or else after the oldest.
static size_t find_end(const struct gpu_attribution *attribution, int64_t time_ns)
{
    size_t end = attribution->count;
    while (end > oldest(attribution) + 1 && entry_at(attribution, end - 1)->time_ns > time_ns)
        end--;
    return end;
}

void gpu_attribution_add_use(const struct gpu_attribution *attribution, const struct reading *use,
                             struct encoder *encoder)
{
    if (!attribution->count || !use->value)
        return;
    size_t end = find_end(attribution, use->end_ns),
           start = MIN(find_end(attribution, use->start_ns), end - 1);
    int64_t each_ns =
        (use->end_ns - use->start_ns) / PER_MILLE * use->value / (int64_t)(end - start);
    for (size_t number = start; number < end;) {
        struct gpu_sample gpu_sample = *entry_at(attribution, number);
        for (; number < end && entry_at(attribution, number)->thread == gpu_sample.thread &&
               sample_equal(entry_at(attribution, number)->sample, gpu_sample.sample);
             number++)
            gpu_sample.gpu_ns += each_ns;
        encoder_add_gpu_sample(encoder, &gpu_sample);
    }
}

void gpu_attribution_add_memory(const struct gpu_attribution *attribution, int64_t kib,
                                int64_t at_ns, struct encoder *encoder)
{
    if (!attribution->count)
        return;
    struct gpu_sample gpu_sample = *entry_at(attribution, find_end(attribution, at_ns) - 1);
    gpu_sample.gpu_kib = kib;
    encoder_add_gpu_sample(encoder, &gpu_sample);
}
