// Sums a closed segment into its totals, and into the plain tables.
#include "recording/recording.h"

#include "proto/message.h"
#include "proto/role.h"
#include "recording/sql.h"

struct key {
    uint32_t thread, stack, task, state;
};

struct thread_sum {
    int64_t wall_ns;
    uint64_t cpu_ns, starved_ns;
};

struct sums {
    struct dictionary dictionary;
    struct intern keys;
    ARRAY(uint64_t) weights_ns;       // by key
    ARRAY(struct thread_sum) threads; // by row
};

static void add_span(void *context, const struct span *span)
{
    struct sums *sums = context;
    struct key key = {span->thread, span->sample.stack, span->sample.task, span->sample.state};
    uint32_t id = intern_add(&sums->keys, &key, sizeof key);
    array_extend_to(&sums->weights_ns, id);
    array_extend_to(&sums->threads, span->thread);
    sums->weights_ns.items[id] += span->weight_ns;
    sums->threads.items[span->thread].wall_ns += span->weight_ns;
}

static void add_usage(void *context, const struct usage *usage)
{
    struct sums *sums = context;
    array_extend_to(&sums->threads, usage->thread);
    sums->threads.items[usage->thread].cpu_ns += usage->cpu_ns;
    sums->threads.items[usage->thread].starved_ns += usage->starved_ns;
}

static void pack_totals(const struct sums *sums, struct buffer *bytes)
{
    struct arena arena = {0};
    Wire__Totals totals = WIRE__TOTALS__INIT;
    totals.dictionary = dictionary_export(&sums->dictionary, &DICTIONARY_START, &arena);
    size_t count = sums->weights_ns.count;
    totals.n_threads = totals.n_stacks = totals.n_states = totals.n_tasks = totals.n_weights_ns =
        count;
    totals.threads = ARENA_NEW(&arena, uint32_t, count);
    totals.stacks = ARENA_NEW(&arena, uint32_t, count);
    totals.states = ARENA_NEW(&arena, uint32_t, count);
    totals.tasks = ARENA_NEW(&arena, uint32_t, count);
    totals.weights_ns = sums->weights_ns.items;
    for (size_t i = 0; i < count; i++) {
        const struct key *key = intern_key(&sums->keys, i);
        totals.threads[i] = key->thread;
        totals.stacks[i] = key->stack;
        totals.states[i] = key->state;
        totals.tasks[i] = key->task;
    }
    totals.usage = ARENA_NEW(&arena, Wire__Track *, sums->threads.count);
    for (size_t i = 0; i < sums->threads.count; i++) {
        Wire__Track *usage = totals.usage[totals.n_usage++] =
            message_create(&wire__track__descriptor, &arena);
        usage->thread = i;
        usage->cpu_ns = sums->threads.items[i].cpu_ns;
        usage->starved_ns = sums->threads.items[i].starved_ns;
    }
    message_pack_compressed(&totals.base, bytes);
    arena_fini(&arena);
}

// A process that came and went between two inventories is known only from its samples.
static int64_t put_process(struct recording *recording, int64_t segment,
                           const struct dictionary *dictionary, uint32_t id)
{
    struct process_row row = dictionary_process(dictionary, id);
    return sql_write(recording,
                     "INSERT INTO processes (node, boot_id, pid_namespace, pid, start_ticks, role, "
                     "title, python)"
                     "  SELECT agents.node, boot_id, ?2, ?3, ?4, ?5, ?6, ?7"
                     "    FROM segments JOIN agents ON agent = agents.id WHERE segments.id = ?1"
                     "  ON CONFLICT DO UPDATE SET pid = pid RETURNING id",
                     VALUES(INTEGER(segment), INTEGER(row.pid_namespace), INTEGER(row.pid),
                            INTEGER(row.start_ticks), TEXT(role_name(row.role)),
                            TEXT(dictionary_string(dictionary, row.title)),
                            TEXT(dictionary_string(dictionary, row.python))));
}

static void fill_tables(struct recording *recording, int64_t segment, const struct sums *sums)
{
    const struct dictionary *dictionary = &sums->dictionary;
    uint32_t process_count = intern_count(&dictionary->processes);
    int64_t *processes = allocate(process_count, sizeof *processes);
    for (uint32_t i = 0; i < process_count; i++)
        processes[i] = put_process(recording, segment, dictionary, i);

    for (uint32_t i = 0; i < sums->threads.count; i++) {
        struct thread_row row = dictionary_thread(dictionary, i);
        const struct thread_sum *sum = &sums->threads.items[i];
        sql_write(recording,
                  "INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET "
                  "name = ?3,"
                  "  wall_ns = wall_ns + ?4, cpu_ns = cpu_ns + ?5, starved_ns = starved_ns + ?6",
                  VALUES(INTEGER(processes[row.process]), INTEGER(row.tid),
                         TEXT(dictionary_string(dictionary, row.name)), INTEGER(sum->wall_ns),
                         INTEGER(sum->cpu_ns), INTEGER(sum->starved_ns)));
    }
    for (uint32_t i = 0; i < sums->weights_ns.count; i++) {
        const struct key *key = intern_key(&sums->keys, i);
        if (key->task != EMPTY_STRING)
            sql_write(recording,
                      "INSERT INTO tasks VALUES (?1, ?2, ?3)"
                      "  ON CONFLICT DO UPDATE SET wall_ns = wall_ns + ?3",
                      VALUES(INTEGER(processes[dictionary_thread(dictionary, key->thread).process]),
                             TEXT(dictionary_string(dictionary, key->task)),
                             INTEGER(sums->weights_ns.items[i])));
    }
    free(processes);
}

void recording_close_segment(struct recording *recording, struct agent_row *agent)
{
    if (!agent->segment)
        return;
    struct sums sums = {0};
    struct decoder decoder;
    dictionary_init(&sums.dictionary);
    decoder_init(&decoder, &sums.dictionary, (struct decoder_sink){&sums, add_span, add_usage});
    bool is_sound = recording_decode_segment(recording, agent->segment, false, &decoder);
    decoder_fini(&decoder);

    // Empty totals send readers to the batches, where they meet the damage and report it.
    struct buffer bytes = {0};
    if (is_sound)
        pack_totals(&sums, &bytes);
    sql_write(recording, "INSERT INTO totals VALUES (?, ?)",
              VALUES(INTEGER(agent->segment), BLOB(bytes.bytes, bytes.size)));
    fill_tables(recording, agent->segment, &sums);
    agent->segment = 0;

    buffer_fini(&bytes);
    dictionary_fini(&sums.dictionary);
    intern_fini(&sums.keys);
    array_fini(&sums.weights_ns);
    array_fini(&sums.threads);
}
