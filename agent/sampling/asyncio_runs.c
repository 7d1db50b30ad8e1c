#include "sampling/asyncio_runs.h"

#include "common/text.h"

#include <inttypes.h>

#define MAX_LISTED 256
#define MAX_RUNS 4096
#define INTERVAL_PER_TASK_NS (15 * MILLISECOND) // which keeps the cost of listing level
#define MIN_INTERVAL_NS (50 * MILLISECOND)

struct asyncio_run {
    uint64_t key;
    char *name;                       // null until it is sampled
    int64_t first_ns, last_listed_ns; // the second is 0 if it never was
};

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static struct asyncio_run *find_or_add(struct asyncio_runs *runs, remote_address task,
                                       const char *name, int64_t now_ns)
{
    uint64_t key = hash_mix(hash_name(name), task);
    struct asyncio_run *run = map_get_pointer(&runs->by_task, key);
    if (!run) {
        *(run = NEW(struct asyncio_run)) = (struct asyncio_run){key, .first_ns = now_ns};
        array_push(&runs->all, run);
        map_put_pointer(&runs->by_task, key, run);
    }
    return run;
}

static void record(const struct asyncio_run *run, const struct asyncio_source *source)
{
    struct encoder *encoder = &source->recorder->encoder;
    uint32_t name = recorder_add_name(source->recorder, run->name);
    encoder_add_event(encoder,
                      &(struct event){source->process_row, 0, WIRE__EVENT_KIND__ASYNCIO_TASK,
                                      dictionary_string(&encoder->dictionary, name), "",
                                      run->first_ns, run->last_listed_ns, 0});
}

static void end_unlisted(struct asyncio_runs *runs, const struct asyncio_source *source,
                         int64_t listed_ns)
{
    for (size_t i = runs->all.count; i-- > 0;) {
        struct asyncio_run *run = runs->all.items[i];
        if (run->last_listed_ns == listed_ns)
            continue;
        if (run->name && run->last_listed_ns > run->first_ns)
            record(run, source);
        map_remove(&runs->by_task, run->key);
        array_remove(&runs->all, i);
        free(run->name);
        free(run);
    }
}

void asyncio_runs_fini(struct asyncio_runs *runs, const struct asyncio_source *source)
{
    end_unlisted(runs, source, INT64_MAX);
    map_fini(&runs->by_task);
    map_fini(&runs->counts);
    array_fini(&runs->all);
    array_fini(&runs->listed);
    buffer_fini(&runs->name);
}

const char *asyncio_runs_sample(struct asyncio_runs *runs, const struct asyncio_source *source,
                                remote_address task, const char *name)
{
    if (runs->all.count >= MAX_RUNS)
        end_unlisted(runs, source, INT64_MAX);
    if (runs->counts.count >= MAX_RUNS)
        map_clear(&runs->counts);
    struct asyncio_run *run = find_or_add(runs, task, name, source->now_ns);
    if (!run->name) {
        uint64_t count = map_get(&runs->counts, hash_name(name)) + 1;
        map_put(&runs->counts, hash_name(name), count);
        buffer_truncate(&runs->name, 0);
        buffer_format(&runs->name, count > 1 ? "%s #%" PRIu64 : "%s", name, count);
        run->name = text_duplicate(buffer_text(&runs->name));
    }
    return run->name;
}

void asyncio_runs_update(struct asyncio_runs *runs, const struct asyncio_source *source)
{
    if (!runs->all.count || source->now_ns < runs->next_listing_ns)
        return;
    bool is_listed =
        asyncio_list(source->asyncio, source->python, source->threads, MAX_LISTED, &runs->listed);
    int64_t count = is_listed ? (int64_t)runs->listed.count : MAX_LISTED;
    runs->next_listing_ns = source->now_ns + MAX(count * INTERVAL_PER_TASK_NS, MIN_INTERVAL_NS);
    if (!is_listed)
        return;
    array_each(task, &runs->listed) {
        buffer_truncate(&runs->name, 0);
        if (asyncio_name_task(source->asyncio, source->python, *task, &runs->name))
            find_or_add(runs, *task, buffer_text(&runs->name), source->now_ns)->last_listed_ns =
                source->now_ns;
    }
    end_unlisted(runs, source, source->now_ns);
}
