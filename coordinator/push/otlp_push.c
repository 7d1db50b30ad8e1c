// A round opens the recording, lists the leaves that have closed since the last, and sends the
// oldest. One round runs at a time, and all but the counts and `is_halted` is its own meanwhile.
// The recording is the only queue, so an outage costs no memory but that list.
#include "push/otlp_push.h"

#include "common/log.h"
#include "common/text.h"
#include "export/otlp.h"
#include "push/cursor.h"
#include "push/otlp_client.h"
#include "query/catalog.h"

#include <sodium.h>
#include <string.h>

#define REQUEST_BYTES MIB
#define MIN_REQUEST_BYTES KIB
#define FIRST_BACKOFF_NS SECOND
#define MAX_BACKOFF_NS MINUTE
// At a halt and after it, a request has this long. To drop it at once might double its samples.
#define LAST_CHANCE_NS (1500 * MILLISECOND)
#define REST_FACTOR 100 // so that looking for new windows takes 1% of a core
#define MIN_REST_NS (250 * MILLISECOND)
#define MAX_REST_NS (15 * SECOND)

enum trouble {
    TROUBLE_OUTAGE,
    TROUBLE_REFUSAL,
    TROUBLE_EXPIRY,
    TROUBLE_READING,
    TROUBLE_CURSOR, // the only one that an accepted request does not end
};

static const char *const consequences[] = {
    [TROUBLE_OUTAGE] = "profiles wait in the recording",
    [TROUBLE_REFUSAL] = "what it refuses is not sent again",
    [TROUBLE_EXPIRY] = "the collector will lack them",
    [TROUBLE_READING] = "nothing is sent meanwhile",
    [TROUBLE_CURSOR] = "some profiles may be sent twice",
};

struct leaf {
    int64_t id;
    struct time_range time;
};

struct otlp_push {
    uv_loop_t *loop;
    uv_work_t work;
    const char *folder;
    struct otlp_client client;
    bool is_busy, is_finishing;
    _Atomic bool is_halted;

    bool has_cursor;
    struct cursor_file cursor_file;
    struct cursor cursor;
    ARRAY(struct leaf) waiting; // the oldest first
    bool has_lost_a_part;       // of the oldest
    bool was_abandoned;
    size_t request_bytes;
    int64_t next_round_ns, next_send_ns; // monotonic
    int64_t backoff_ns;                  // 0 while all is well
    unsigned troubles;                   // a bit for each that has been logged, and is not over

    _Atomic int64_t windows, failures, skipped_windows;
    _Atomic int64_t now_ns, oldest_end_ns; // the run's; the second is 0 if none waits
};

// An outage takes one line, and not one for each try.
static void complain(struct otlp_push *push, enum trouble trouble, const char *cause)
{
    if (!(push->troubles & 1U << trouble))
        log_line("--otlp: %s; %s", cause, consequences[trouble]);
    push->troubles |= 1U << trouble;
}

static void back_off(struct otlp_push *push, int64_t asked_ns)
{
    push->failures++;
    push->backoff_ns = CLAMP(2 * push->backoff_ns, FIRST_BACKOFF_NS, MAX_BACKOFF_NS);
    // Coordinators that lost a collector together should not return together.
    int64_t jitter_ns = push->backoff_ns / 200 * randombytes_uniform(100);
    push->next_send_ns = clock_monotonic_ns() + MAX(push->backoff_ns - jitter_ns, asked_ns);
}

static void move_cursor(struct otlp_push *push, struct cursor cursor)
{
    struct error error;
    push->cursor = cursor;
    if (!cursor_write(push->cursor_file, cursor, &error))
        complain(push, TROUBLE_CURSOR, error.text);
}

static void remove_oldest(struct otlp_push *push, size_t count)
{
    struct leaf *leaves = push->waiting.items;
    move_cursor(push, (struct cursor){.window = leaves[count - 1].id + 1});
    push->waiting.count -= count;
    memmove(leaves, leaves + count, push->waiting.count * sizeof *leaves);
    push->has_lost_a_part = false;
}

static bool is_kept(const struct profile *profile, struct leaf leaf)
{
    return catalog_next_leaf(profile, leaf.id - 1, &leaf.time) == leaf.id;
}

static bool list_waiting(struct otlp_push *push, const struct profile *profile, struct error *error)
{
    push->cursor_file = (struct cursor_file){push->folder, "otlp.cursor", profile->run.id};
    if (!push->has_cursor && !cursor_read(push->cursor_file, &push->cursor, error))
        complain(push, TROUBLE_CURSOR, error->text);
    push->has_cursor = true;

    struct leaf leaf = {.id = push->waiting.count ? array_last(&push->waiting)->id
                                                  : push->cursor.window - 1};
    while ((leaf.id = catalog_next_leaf(profile, leaf.id, &leaf.time)))
        array_push(&push->waiting, leaf);
    size_t gone = 0;
    while (gone < push->waiting.count && !is_kept(profile, push->waiting.items[gone]))
        gone++;
    if (!profile_check(profile, error))
        return false;
    if (gone) {
        push->skipped_windows += (int64_t)gone;
        complain(push, TROUBLE_EXPIRY, "samples have expired before they could be sent");
        remove_oldest(push, gone);
    }
    return true;
}

// Moves `*next` past what needs no more sending.
static void send_request(struct otlp_push *push, const struct otlp_samples *samples, size_t *next)
{
    struct buffer request = {0};
    struct error error;
    size_t end = otlp_write_request(samples, *next, push->request_bytes, &request);
    if (push->is_finishing)
        push->client.deadline_ns = clock_monotonic_ns() + LAST_CHANCE_NS;
    enum otlp_outcome outcome = otlp_client_send(&push->client, &request, &error);
    size_t half = MIN(request.size, push->request_bytes) / 2;
    buffer_fini(&request);

    if (outcome == OTLP_TOO_LARGE && half >= MIN_REQUEST_BYTES &&
        samples->list.items[*next].stack != samples->list.items[end - 1].stack) {
        push->request_bytes = half;
        return;
    }
    if (outcome == OTLP_ACCEPTED) {
        if (push->backoff_ns)
            log_line("--otlp: the collector takes profiles again");
        push->backoff_ns = 0;
        push->troubles &= 1U << TROUBLE_CURSOR;
        *next = end;
        return;
    }
    // Even a refusal is followed by a wait, or a wrong key would use up all that waits at once.
    back_off(push, otlp_client_retry_after_ns(&push->client));
    push->was_abandoned = outcome == OTLP_ABANDONED;
    if (outcome == OTLP_FAILED || outcome == OTLP_ABANDONED) {
        complain(push, TROUBLE_OUTAGE, error.text);
    } else {
        complain(push, TROUBLE_REFUSAL, error.text);
        push->has_lost_a_part = true;
        *next = end;
    }
}

static bool may_send(const struct otlp_push *push)
{
    return push->waiting.count && (!push->is_halted || push->is_finishing) &&
           clock_monotonic_ns() >= push->next_send_ns;
}

static void send_samples(struct otlp_push *push, const struct otlp_samples *samples, int64_t window)
{
    const struct otlp_sample *list = samples->list.items;
    size_t next = 0, count = samples->list.count;
    while (window == push->cursor.window && next < count && list[next].stack < push->cursor.stack)
        next++;
    while (next < count && may_send(push)) {
        size_t first = next;
        send_request(push, samples, &next);
        if (next > first && next < count)
            move_cursor(push, (struct cursor){window, list[next].stack});
    }
    if (next < count)
        return;
    bool is_whole = !push->has_lost_a_part;
    remove_oldest(push, 1);
    push->windows += is_whole;
    push->skipped_windows += !is_whole;
}

static bool should_end(void *context, int64_t spans)
{
    (void)spans;
    return !may_send(context);
}

// A continuous store gives only the nodes and processes that were there from the selection's start.
static bool send_oldest(struct otlp_push *push, struct error *error)
{
    struct leaf leaf = *push->waiting.items;
    struct selection selection = SELECT_EVERYTHING;
    selection.only_leaves = (struct leaf_range){leaf.id, leaf.id};
    selection.from_ns = leaf.time.start_ns;
    struct profile profile;
    struct otlp_samples samples = {0};
    bool is_read = profile_open(&profile, push->folder, selection, error);
    profile.progress = (struct progress){push, should_end, .ends_sums = true};
    if (is_read)
        otlp_samples_init(&samples, &profile, &(struct export_options){0}, leaf.time);
    // One that was dropped while it was being read is counted in the next round.
    bool is_whole = is_read && is_kept(&profile, leaf) && may_send(push);
    is_read = is_read && profile_check(&profile, error);
    if (is_read && is_whole)
        send_samples(push, &samples, leaf.id);
    otlp_samples_fini(&samples);
    profile_fini(&profile);
    return is_read;
}

static void note_oldest(struct otlp_push *push)
{
    push->oldest_end_ns = push->waiting.count ? push->waiting.items->time.end_ns : 0;
}

static void run_round(struct otlp_push *push)
{
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct selection selection = SELECT_EVERYTHING;
    selection.from_ns = push->now_ns; // the least there is to load
    struct profile profile;
    struct error error;
    bool is_read = profile_open(&profile, push->folder, selection, &error) &&
                   list_waiting(push, &profile, &error);
    profile_fini(&profile);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    note_oldest(push);
    if (!is_read || (may_send(push) && !send_oldest(push, &error))) {
        back_off(push, 0);
        complain(push, TROUBLE_READING, error.text);
    }
    note_oldest(push);
    int64_t rest_ns = CLAMP(REST_FACTOR * cost_ns, MIN_REST_NS, MAX_REST_NS);
    push->next_round_ns = clock_monotonic_ns() + rest_ns;
}

static void work(uv_work_t *request)
{
    struct otlp_push *push = request->data;
    do
        run_round(push);
    while (may_send(push));
}

static void on_worked(uv_work_t *request, int status)
{
    (void)status;
    ((struct otlp_push *)request->data)->is_busy = false;
}

bool otlp_push_check_url(const char *url, struct error *error)
{
    struct otlp_client client;
    bool is_sound = otlp_client_init(&client, url, error);
    otlp_client_fini(&client);
    return is_sound;
}

struct otlp_push *otlp_push_create(uv_loop_t *loop, const char *folder, const char *url)
{
    struct otlp_push *push = NEW(struct otlp_push);
    push->loop = loop;
    push->work.data = push;
    push->folder = folder;
    push->request_bytes = REQUEST_BYTES;
    if (!otlp_client_init(&push->client, url, &(struct error){0}))
        abort(); // it has been checked
    return push;
}

void otlp_push_destroy(struct otlp_push *push)
{
    if (!push)
        return;
    otlp_client_fini(&push->client);
    array_fini(&push->waiting);
    free(push);
}

void otlp_push_run(struct otlp_push *push, int64_t now_ns)
{
    if (!push)
        return;
    push->now_ns = now_ns;
    if (push->is_busy || push->is_halted ||
        (clock_monotonic_ns() < push->next_round_ns && !may_send(push)))
        return;
    push->is_busy = true;
    uv_queue_work(push->loop, &push->work, work, on_worked);
}

bool otlp_push_halt(struct otlp_push *push)
{
    if (push && !push->is_halted) {
        push->is_halted = true;
        push->client.deadline_ns = clock_monotonic_ns() + LAST_CHANCE_NS;
    }
    return !push || !push->is_busy;
}

void otlp_push_finish(struct otlp_push *push)
{
    if (!push)
        return;
    // A collector that has just kept the halt waiting is not tried again.
    push->is_finishing = true;
    push->next_send_ns = push->was_abandoned ? INT64_MAX : 0;
    work(&push->work);
    if (push->waiting.count)
        log_line("--otlp: %zu window%s not sent, from %.0f s on; 'profctl export --format otlp' "
                 "writes them",
                 push->waiting.count, push->waiting.count == 1 ? " was" : "s were",
                 seconds_from_ns(push->waiting.items->time.start_ns));
}

struct otlp_push_counts otlp_push_counts(const struct otlp_push *push)
{
    if (!push)
        return (struct otlp_push_counts){0};
    int64_t end_ns = push->oldest_end_ns;
    return (struct otlp_push_counts){push->windows, push->failures, push->skipped_windows,
                                     end_ns ? MAX(push->now_ns - end_ns, 0) : 0};
}
