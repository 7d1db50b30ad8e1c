#include "sampling/ledger.h"

#define MIN_SPACING_NS (5 * MILLISECOND)

static const struct charge *entry_at(const struct ledger *ledger, size_t number)
{
    return &ledger->entries[number % LEDGER_SIZE];
}

static size_t oldest(const struct ledger *ledger)
{
    return ledger->count - MIN(ledger->count, LEDGER_SIZE);
}

// A thread that waits for a GPU spins, by default. If none runs, the work is a task's, or else the
// main thread's.
static int likelihood(const struct thread *thread)
{
    if (thread->row == NO_ROW || !thread->visit_count)
        return 0;
    return 1 + 4 * sample_has_own_task(thread->sample) +
           2 * state_is_running(thread->sample.state) +
           (thread->task.tid == thread->task.pid && !state_is_running(thread->sample.state));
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

void ledger_note(struct ledger *ledger, const thread_list *threads, int64_t now_ns)
{
    if (ledger->count && now_ns - entry_at(ledger, ledger->count - 1)->time_ns < MIN_SPACING_NS)
        return;
    const struct thread *thread = choose(threads, ledger->count);
    if (!thread)
        return;
    struct charge *entry = &ledger->entries[ledger->count++ % LEDGER_SIZE];
    *entry = (struct charge){thread->row, thread->sample, .time_ns = now_ns};
    entry->sample.stack = thread->python_stack;
}

void ledger_restate(struct ledger *ledger, const struct thread_context *context,
                    const struct dictionary *from)
{
    struct dictionary *to = &context->recorder->encoder.dictionary;
    for (size_t i = 0; from != to && i < MIN(ledger->count, LEDGER_SIZE); i++) {
        struct charge *entry = &ledger->entries[i];
        struct thread_row row = dictionary_thread(from, entry->thread);
        row.process = context->process_row;
        row.name = dictionary_add_string(to, dictionary_string(from, row.name));
        entry->thread = dictionary_add_thread(to, row);
        entry->sample.stack = dictionary_copy_stack(to, from, entry->sample.stack);
        entry->sample.task = dictionary_add_string(to, dictionary_string(from, entry->sample.task));
    }
}

// The number after the last entry that is no later, or else after the oldest.
static size_t find_end(const struct ledger *ledger, int64_t time_ns)
{
    size_t end = ledger->count;
    while (end > oldest(ledger) + 1 && entry_at(ledger, end - 1)->time_ns > time_ns)
        end--;
    return end;
}

void ledger_charge_use(const struct ledger *ledger, const struct reading *use,
                       struct encoder *encoder)
{
    if (!ledger->count || !use->value)
        return;
    size_t end = find_end(ledger, use->end_ns),
           start = MIN(find_end(ledger, use->start_ns), end - 1);
    int64_t each_ns =
        (use->end_ns - use->start_ns) / PER_MILLE * use->value / (int64_t)(end - start);
    for (size_t number = start; number < end;) {
        struct charge charge = *entry_at(ledger, number);
        for (; number < end && entry_at(ledger, number)->thread == charge.thread &&
               sample_equal(entry_at(ledger, number)->sample, charge.sample);
             number++)
            charge.gpu_ns += each_ns;
        encoder_add_charge(encoder, &charge);
    }
}

void ledger_charge_memory(const struct ledger *ledger, int64_t kib, int64_t at_ns,
                          struct encoder *encoder)
{
    if (!ledger->count)
        return;
    struct charge charge = *entry_at(ledger, find_end(ledger, at_ns) - 1);
    charge.gpu_kib = kib;
    encoder_add_charge(encoder, &charge);
}
