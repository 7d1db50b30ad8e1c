#include "counters/span_file.h"

#include "common/clock.h"
#include "common/text.h"
#include "model/labels.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LANES 256
#define MAX_PARTS 16
#define MAX_UNFINISHED 1024
#define RECORDS_PER_READ 256
#define MAX_NUMBER (UINT64_C(1) << 56)
#define PATIENCE_NS SECOND

struct record {
    int64_t start_ns, end_ns;
    int32_t pid, tid;
    uint8_t kind;
    uint8_t part, parts; // a long text takes several records
    char text[93];
    uint64_t number; // from 1; written last
};

#define LANE_RECORDS (SPAN_LANE_SIZE / sizeof(struct record))

struct drain {
    struct span_file *file;
    struct span_lane *lane;
    struct span_sink sink;
    int64_t now_ns;
    uint64_t lost;
};

void span_file_init(struct span_file *file, int fd, int64_t since_ns)
{
    *file = (struct span_file){.fd = fd, .since_ns = since_ns};
}

static void forget_unfinished(struct span_lane *lane)
{
    array_each(text, &lane->unfinished)
        buffer_fini(&text->bytes);
    array_fini(&lane->unfinished);
}

void span_file_fini(struct span_file *file)
{
    array_each(lane, &file->lanes)
        forget_unfinished(lane);
    array_fini(&file->lanes);
    close(file->fd);
}

// Reads up to the end of the lane, and returns how many.
static size_t read_records(const struct drain *drain, uint64_t first, size_t count,
                           struct record *records)
{
    size_t lane = drain->lane - drain->file->lanes.items, slot = (first - 1) % LANE_RECORDS;
    ssize_t size =
        pread(drain->file->fd, records, MIN(count, LANE_RECORDS - slot) * sizeof *records,
              (off_t)(lane * SPAN_LANE_SIZE + slot * sizeof *records));
    return MAX(size, 0) / sizeof *records;
}

static struct record read_record(const struct drain *drain, uint64_t number)
{
    struct record record;
    return read_records(drain, number, 1, &record) && record.number < MAX_NUMBER
               ? record
               : (struct record){0};
}

// The name and each detail end with a NUL, and an empty one ends them all.
static void emit(struct drain *drain, const struct record *last, char *text, size_t size)
{
    char *details = text + strlen(text) + (strlen(text) < size);
    for (char *end = details; *end && (end += strlen(end)) < text + size; end++)
        *end = LABEL_SEPARATOR;
    text_make_valid(text);
    text_make_valid(details);
    if (last->start_ns > 0 && last->start_ns <= last->end_ns &&
        last->end_ns >= drain->file->since_ns && last->end_ns <= drain->now_ns + MINUTE)
        drain->sink.take(drain->sink.context,
                         &(struct written_span){last->pid, last->tid, last->kind, last->start_ns,
                                                last->end_ns, text, details});
}

// Other threads' records may lie between the parts of a text.
static void take_part(struct drain *drain, const struct record *record)
{
    struct span_lane *lane = drain->lane;
    if (lane->unfinished.count == MAX_UNFINISHED)
        forget_unfinished(lane);
    size_t index = 0;
    while (index < lane->unfinished.count && lane->unfinished.items[index].tid != record->tid)
        index++;
    array_extend_to(&lane->unfinished, index);
    struct span_text *text = &lane->unfinished.items[index];
    text->tid = record->tid;
    bool follows = text->parts++ == record->part && record->parts <= MAX_PARTS;
    buffer_append(&text->bytes, record->text, sizeof record->text);
    if (follows && text->parts < record->parts)
        return;
    if (follows)
        emit(drain, record, (char *)text->bytes.bytes, text->bytes.size);
    drain->lost += !follows;
    buffer_fini(&text->bytes);
    array_remove(&lane->unfinished, index);
}

static void take(struct drain *drain, const struct record *record)
{
    char text[sizeof record->text + 1] = "";
    if (record->parts > 1)
        take_part(drain, record);
    else
        emit(drain, record, memcpy(text, record->text, sizeof record->text), sizeof record->text);
}

// Takes the records that follow in order, and returns how many. A copy is trusted only for those
// that were whole before it began, so each is read twice.
static size_t take_run(struct drain *drain)
{
    struct record records[RECORDS_PER_READ];
    uint64_t first = drain->lane->next;
    size_t count = RECORDS_PER_READ;
    for (int pass = 0; pass < 2; pass++) {
        size_t got = read_records(drain, first, count, records);
        for (count = 0; count < got && records[count].number == first + count;)
            count++;
    }
    for (size_t i = 0; i < count; i++)
        take(drain, &records[i]);
    drain->lane->next += count;
    return count;
}

// The writers have gone past the record that is due. Finds the oldest that is left, and returns how
// many are gone.
static uint64_t catch_up(struct drain *drain, uint64_t known)
{
    uint64_t newest = known;
    for (uint64_t step = LANE_RECORDS / 2; step; step /= 2)
        if (read_record(drain, newest + step).number == newest + step)
            newest += step;
    uint64_t due = drain->lane->next;
    drain->lane->next = MAX(newest + 1 - LANE_RECORDS, due + 1);
    return drain->lane->next - due;
}

// Whether to give up on the record that is due: its writer was killed, or has long been kept
// waiting.
static bool is_overdue(struct drain *drain)
{
    struct span_lane *lane = drain->lane;
    if (!lane->waiting_since_ns)
        lane->waiting_since_ns = drain->now_ns;
    if (drain->now_ns - lane->waiting_since_ns < PATIENCE_NS)
        return false;
    struct record records[RECORDS_PER_READ];
    size_t count = read_records(drain, lane->next + 1, RECORDS_PER_READ, records);
    for (size_t i = 0; i < count; i++)
        if (records[i].number == lane->next + 1 + i)
            return true;
    lane->waiting_since_ns = drain->now_ns;
    return false;
}

static void drain_lane(struct drain *drain)
{
    struct span_lane *lane = drain->lane;
    for (size_t work = 0; work < LANE_RECORDS; work += RECORDS_PER_READ) {
        uint64_t found = read_record(drain, lane->next).number;
        if (found == lane->next) {
            lane->waiting_since_ns = 0;
            if (take_run(drain) < RECORDS_PER_READ && (lane->next - 1) % LANE_RECORDS)
                return;
        } else if (found >= lane->next + LANE_RECORDS) {
            bool is_first_look = lane->next == 1;
            uint64_t gone = catch_up(drain, found);
            if (!is_first_look || read_record(drain, lane->next).end_ns >= drain->file->since_ns)
                drain->lost += gone;
        } else if (is_overdue(drain)) {
            lane->next++;
            drain->lost++;
        } else {
            return;
        }
    }
}

uint64_t span_file_drain(struct span_file *file, int64_t now_ns, struct span_sink sink)
{
    struct stat status = {0};
    fstat(file->fd, &status);
    while (file->lanes.count < MIN((size_t)status.st_size / SPAN_LANE_SIZE, MAX_LANES))
        array_push(&file->lanes, (struct span_lane){.next = 1});
    struct drain drain = {file, .sink = sink, .now_ns = now_ns};
    array_each(lane, &file->lanes) {
        drain.lane = lane;
        drain_lane(&drain);
    }
    return drain.lost;
}
