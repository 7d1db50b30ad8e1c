#include "store/seal.h"

#include "store/blobs.h"
#include "store/processes.h"
#include "store/sql.h"
#include "wire/message.h"

#define MIN_SAVING 3
#define FEW_SUMS 2000

struct key {
    uint32_t thread;
    struct sample sample;
};

struct sum {
    uint64_t weight_ns, cpu_ns, growth_kib;
};

struct thread_sum {
    int64_t wall_ns;
    uint64_t cpu_ns, starved_ns;
};

struct sums {
    struct dictionary dictionary;
    size_t spans;
    struct intern keys;
    ARRAY(struct sum) by_key;
    ARRAY(struct thread_sum) threads; // by row
    ARRAY(struct rss) peaks;          // by process
    struct intern task_keys;          // a process and a name
    ARRAY(int64_t) task_walls_ns;
    int64_t events_since_ns;
    struct reading_sums readings;
    struct intern gpu_sample_keys;
    ARRAY(struct gpu_sample) gpu_samples;
};

struct seal {
    int64_t segment;
    struct blobs batches;
    struct sums sums;
    struct buffer totals;
};

static void add_span(void *context, const struct span *span)
{
    struct sums *sums = context;
    uint32_t id =
        intern_add(&sums->keys, &(struct key){span->thread, span->sample}, sizeof(struct key));
    sums->spans++;
    array_extend_to(&sums->by_key, id);
    array_extend_to(&sums->threads, span->thread);
    sums->by_key.items[id].weight_ns += span->weight_ns;
    sums->by_key.items[id].cpu_ns += span->sample.task == EMPTY_STRING ? 0 : span->cpu_ns;
    sums->by_key.items[id].growth_kib += MAX(span->growth_kib, 0);
    sums->threads.items[span->thread].wall_ns += span->weight_ns;
}

static void add_rss_interval(void *context, const struct rss_interval *level)
{
    struct sums *sums = context;
    array_extend_to(&sums->peaks, level->process);
    struct rss *peak = &sums->peaks.items[level->process];
    if (rss_total_kib(level->rss) > rss_total_kib(*peak))
        *peak = level->rss;
}

static void add_event(void *context, const struct event *event)
{
    struct sums *sums = context;
    sums->events_since_ns = MIN(sums->events_since_ns, event->start_ns);
}

static void add_reading(void *context, const struct reading *reading)
{
    reading_sums_add(&((struct sums *)context)->readings, reading);
}

static void add_gpu_sample(void *context, const struct gpu_sample *gpu_sample)
{
    struct sums *sums = context;
    struct key key = {gpu_sample->thread, gpu_sample->sample};
    uint32_t id = intern_add(&sums->gpu_sample_keys, &key, sizeof key);
    if (id == sums->gpu_samples.count)
        array_push(&sums->gpu_samples, (struct gpu_sample){key.thread, .sample = key.sample});
    struct gpu_sample *sum = &sums->gpu_samples.items[id];
    sum->gpu_ns = MIN(sum->gpu_ns + gpu_sample->gpu_ns, MAX_TIME_NS);
    sum->gpu_kib = MAX(sum->gpu_kib, gpu_sample->gpu_kib);
}

static void add_usage(void *context, const struct usage *usage)
{
    struct sums *sums = context;
    array_extend_to(&sums->threads, usage->thread);
    sums->threads.items[usage->thread].cpu_ns += usage->cpu_ns;
    sums->threads.items[usage->thread].starved_ns += usage->starved_ns;
}

static void sum_tasks(struct sums *sums)
{
    for (uint32_t i = 0; i < sums->by_key.count; i++) {
        const struct key *key = intern_key(&sums->keys, i);
        uint32_t task[] = {dictionary_thread(&sums->dictionary, key->thread).process,
                           key->sample.task};
        if (key->sample.task == EMPTY_STRING)
            continue;
        uint32_t id = intern_add(&sums->task_keys, task, sizeof task);
        array_extend_to(&sums->task_walls_ns, id);
        sums->task_walls_ns.items[id] += (int64_t)sums->by_key.items[i].weight_ns;
    }
}

static void list_sums(const struct sums *sums, struct arena *arena, Wire__Totals *totals)
{
    size_t count = sums->by_key.count;
    totals->n_threads = totals->n_stacks = totals->n_states = totals->n_tasks =
        totals->n_task_sources = count;
    totals->n_weights_ns = totals->n_cpus_ns = totals->n_growths_kib = count;
    totals->threads = ARENA_NEW(arena, uint32_t, count);
    totals->stacks = ARENA_NEW(arena, uint32_t, count);
    totals->states = ARENA_NEW(arena, uint32_t, count);
    totals->tasks = ARENA_NEW(arena, uint32_t, count);
    totals->task_sources = ARENA_NEW(arena, uint32_t, count);
    totals->weights_ns = ARENA_NEW(arena, uint64_t, count);
    totals->cpus_ns = ARENA_NEW(arena, uint64_t, count);
    totals->growths_kib = ARENA_NEW(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        const struct key *key = intern_key(&sums->keys, i);
        totals->threads[i] = key->thread;
        totals->stacks[i] = key->sample.stack;
        totals->states[i] = key->sample.state;
        totals->tasks[i] = key->sample.task;
        totals->task_sources[i] = key->sample.task_source;
        totals->weights_ns[i] = sums->by_key.items[i].weight_ns;
        totals->cpus_ns[i] = sums->by_key.items[i].cpu_ns;
        totals->growths_kib[i] = sums->by_key.items[i].growth_kib;
    }
}

static void pack_totals(struct sums *sums, struct buffer *bytes)
{
    struct arena arena = {0};
    Wire__Totals totals = WIRE__TOTALS__INIT;
    totals.dictionary = dictionary_export(&sums->dictionary, &DICTIONARY_START, &arena);
    list_sums(sums, &arena, &totals);
    totals.usage = ARENA_NEW(&arena, Wire__Track *, sums->threads.count);
    for (size_t i = 0; i < sums->threads.count; i++) {
        Wire__Track *usage = totals.usage[totals.n_usage++] =
            message_create(&wire__track__descriptor, &arena);
        usage->thread = i;
        usage->cpu_ns = sums->threads.items[i].cpu_ns;
        usage->starved_ns = sums->threads.items[i].starved_ns;
    }
    totals.peaks = ARENA_NEW(&arena, Wire__Curve *, sums->peaks.count);
    for (size_t i = 0; i < sums->peaks.count; i++) {
        Wire__Curve *peak = totals.peaks[totals.n_peaks++] =
            message_create(&wire__curve__descriptor, &arena);
        peak->process = i;
        peak->n_slots = peak->n_private_kib = peak->n_shared_kib = 1;
        peak->slots = ARENA_NEW(&arena, uint32_t, 1);
        peak->private_kib = &sums->peaks.items[i].private_kib;
        peak->shared_kib = &sums->peaks.items[i].shared_kib;
        peak->limit_kib = sums->peaks.items[i].limit_kib;
    }
    totals.readings = ARENA_NEW(&arena, Wire__Reading *, sums->readings.list.count);
    array_each(reading, &sums->readings.list)
        totals.readings[totals.n_readings++] = reading_export(reading, 0, &arena);
    totals.gpu_samples = ARENA_NEW(&arena, Wire__GpuSample *, sums->gpu_samples.count);
    array_each(gpu_sample, &sums->gpu_samples)
        totals.gpu_samples[totals.n_gpu_samples++] = gpu_sample_export(gpu_sample, 0, &arena);
    message_pack_compressed(&totals.base, bytes);
    arena_fini(&arena);
}

// A process that came and went between two inventories is known only from its samples.
static int64_t put_process(struct recording *recording, int64_t agent, const struct sums *sums,
                           uint32_t index)
{
    const struct dictionary *dictionary = &sums->dictionary;
    struct process_row row = dictionary_process(dictionary, index);
    Wire__Inventory__Entry entry = WIRE__INVENTORY__ENTRY__INIT;
    entry.pid_namespace = row.pid_namespace;
    entry.pid = row.pid;
    entry.start_ticks = row.start_ticks;
    entry.role = row.role;
    entry.title = (char *)dictionary_string(dictionary, row.title);
    entry.python = (char *)dictionary_string(dictionary, row.python);
    entry.command = (char *)dictionary_string(dictionary, row.command);
    entry.labels = (char *)dictionary_string(dictionary, row.labels);
    int64_t id = processes_put(recording, agent, &entry, false);
    if (index < sums->peaks.count)
        sql_write(recording,
                  "UPDATE processes SET peak_kib = ?2, limit_kib = nullif(?3, 0)"
                  "  WHERE id = ?1 AND coalesce(peak_kib, 0) < ?2",
                  VALUES(INTEGER(id), INTEGER(rss_total_kib(sums->peaks.items[index])),
                         INTEGER(sums->peaks.items[index].limit_kib)));
    return id;
}

static void fill_tables(struct recording *recording, int64_t agent, const struct sums *sums)
{
    const struct dictionary *dictionary = &sums->dictionary;
    uint32_t process_count = intern_count(&dictionary->processes);
    int64_t *processes = allocate(process_count, sizeof *processes);
    for (uint32_t i = 0; i < process_count; i++)
        processes[i] = put_process(recording, agent, sums, i);

    for (uint32_t i = 0; i < sums->threads.count; i++) {
        struct thread_row row = dictionary_thread(dictionary, i);
        const struct thread_sum *sum = &sums->threads.items[i];
        sql_write(recording,
                  "INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE"
                  "  SET name = ?3, wall_ns = wall_ns + ?4, cpu_ns = cpu_ns + ?5,"
                  "    starved_ns = starved_ns + ?6",
                  VALUES(INTEGER(processes[row.process]), INTEGER(row.tid),
                         TEXT(dictionary_string(dictionary, row.name)), INTEGER(sum->wall_ns),
                         INTEGER(sum->cpu_ns), INTEGER(sum->starved_ns)));
    }
    for (uint32_t i = 0; i < sums->task_walls_ns.count; i++) {
        const uint32_t *key = intern_key(&sums->task_keys, i);
        sql_write(recording,
                  "INSERT INTO tasks VALUES (?1, ?2, ?3)"
                  "  ON CONFLICT DO UPDATE SET wall_ns = wall_ns + ?3",
                  VALUES(INTEGER(processes[key[0]]), TEXT(dictionary_string(dictionary, key[1])),
                         INTEGER(sums->task_walls_ns.items[i])));
    }
    free(processes);
}

struct seal *seal_begin(struct recording *recording)
{
    int64_t segment =
        sql_integer(recording, "SELECT min(id) FROM segments WHERE stage = 'closed'", NULL);
    if (!segment)
        return NULL;
    struct seal *seal = NEW(struct seal);
    seal->segment = segment;
    blobs_init(&seal->batches, recording, segment, false);
    return seal;
}

void seal_compute(struct seal *seal)
{
    struct sums *sums = &seal->sums;
    struct decoder decoder;
    sums->events_since_ns = MAX_TIME_NS;
    dictionary_init(&sums->dictionary);
    decoder_init(&decoder, &sums->dictionary,
                 (struct decoder_sink){sums, add_span, add_usage, add_rss_interval, add_event,
                                       add_reading, add_gpu_sample});
    bool is_sound = blobs_decode(&seal->batches, &decoder);
    decoder_fini(&decoder);
    sum_tasks(sums);
    // With no totals readers go to the batches, where they meet any damage and report it. Short
    // tasks can leave so little to add up that totals would save them nothing.
    if (is_sound && sums->by_key.count <= MAX(sums->spans / MIN_SAVING, FEW_SUMS))
        pack_totals(sums, &seal->totals);
}

void seal_finish(struct seal *seal, struct recording *recording)
{
    struct sums *sums = &seal->sums;
    // The segment may have been forgotten meanwhile.
    int64_t agent = sql_write(
        recording,
        "UPDATE segments SET stage = 'sealed', events_since_ns = ? WHERE id = ? RETURNING agent",
        VALUES(INTEGER(sums->events_since_ns), INTEGER(seal->segment)));
    if (agent && seal->totals.size)
        sql_write(recording, "INSERT INTO totals VALUES (?, ?)",
                  VALUES(INTEGER(seal->segment), BLOB(seal->totals.bytes, seal->totals.size)));
    if (agent)
        fill_tables(recording, agent, sums);

    blobs_fini(&seal->batches);
    buffer_fini(&seal->totals);
    dictionary_fini(&sums->dictionary);
    intern_fini(&sums->keys);
    array_fini(&sums->by_key);
    intern_fini(&sums->task_keys);
    array_fini(&sums->task_walls_ns);
    array_fini(&sums->peaks);
    reading_sums_fini(&sums->readings);
    intern_fini(&sums->gpu_sample_keys);
    array_fini(&sums->gpu_samples);
    array_fini(&sums->threads);
    free(seal);
}

int64_t seal_count_waiting(struct recording *recording)
{
    return sql_integer(recording, "SELECT count(*) FROM segments WHERE stage = 'closed'", NULL);
}
