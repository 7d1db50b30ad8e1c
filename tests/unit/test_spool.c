#include "unit.h"

#include "common/buffer.h"
#include "common/clock.h"
#include "scratch.h"
#include "uplink/leftovers.h"
#include "uplink/uplink.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena arena;

// Each byte of a batch is its sequence.
static void add(struct spool *spool, bool starts_segment)
{
    uint8_t bytes[KIB];
    memset(bytes, (int)spool->origin.sequence + 1, sizeof bytes);
    Wire__Delivery delivery = WIRE__DELIVERY__INIT;
    delivery.end_ns = 5;
    delivery.batch = (ProtobufCBinaryData){sizeof bytes, bytes};
    spool_add(spool, &delivery, starts_segment);
}

static int lowest_free_fd(void)
{
    int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

TEST(a_batch_is_kept_and_sent_again_until_it_is_acknowledged)
{
    struct spool spool = {.settings = {"/tmp", .limit = MIB}};
    for (int i = 0; i < 3; i++)
        add(&spool, i == 0);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 1);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 2);
    assert_null(spool_next(&spool, 2, &arena));
    spool_acknowledge(&spool, 1);
    spool_rewind(&spool);
    assert_int_equal(spool_next(&spool, 2, &arena)->sequence, 2);
    spool_acknowledge(&spool, 3);
    assert_int_equal(spool.count + spool.size, 0);
    assert_null(spool_next(&spool, 2, &arena));
}

TEST(past_the_limit_whole_segments_go_oldest_first)
{
    struct spool spool = {.settings = {"/tmp", .limit = 28 * KIB}};
    for (int i = 0; i < 25; i++)
        add(&spool, i % 3 == 0);
    const Wire__Delivery *next = spool_next(&spool, 1, &arena);
    assert_int_equal(spool.dropped, 3);
    assert_int_equal(next->sequence, 4);
    assert_int_equal(next->segment, 4);
    assert_int_equal(next->oldest, 4);
    assert_int_equal(next->earlier_ns, 3 * 5);
    spool_fini(&spool);
}

TEST(what_memory_cannot_hold_comes_back_from_disk_and_leaves_no_file_open)
{
    int free_fd = lowest_free_fd();
    struct spool spool = {.settings = {"/tmp", .limit = 100 * KIB}};
    for (int i = 0; i < 90; i++)
        add(&spool, i % 7 == 0);
    assert_in_range(spool.size_in_memory, KIB, 25 * KIB);
    assert_int_not_equal(lowest_free_fd(), free_fd);
    for (int sequence = 1; sequence <= 90; sequence++) {
        const Wire__Delivery *next = spool_next(&spool, 1, &arena);
        assert_int_equal(next->sequence, sequence);
        assert_int_equal(next->batch.data[KIB - 1], sequence);
        spool_acknowledge(&spool, sequence);
    }
    assert_int_equal(lowest_free_fd(), free_fd);
}

TEST(with_no_disk_memory_holds_the_newest)
{
    struct spool spool = {.settings = {"/proc", .limit = 100 * KIB}};
    for (int i = 0; i < 90; i++)
        add(&spool, i % 3 == 0);
    assert_int_equal(spool.disk_errno, ENOENT);
    assert_in_range(spool.size, 20 * KIB, 25 * KIB);
    assert_int_equal(spool_next(&spool, 1, &arena)->sequence, spool.dropped + 1);
    spool_fini(&spool);
}

#define NODE 5
#define DESTINATION 6
#define RUN 7

// An agent that has saved nine batches in three files, and the search of the one after it.
struct heritage {
    struct scratch folder;
    struct spool earlier, taken;
    glob_t files;
    struct leftovers leftovers;
    struct buffer log;
};

static void keep_line(void *context, const char *line)
{
    buffer_format(context, "%s\n", line);
}

static size_t list_files(struct heritage *heritage)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/*", heritage->folder.path);
    globfree(&heritage->files);
    return glob(pattern, 0, NULL, &heritage->files) == 0 ? heritage->files.gl_pathc : 0;
}

static int set_up(void **state)
{
    struct heritage *heritage = *state = NEW(struct heritage);
    heritage->folder = scratch_create();
    struct spool_settings settings = {heritage->folder.path, 64 * KIB, .is_lasting = true};
    heritage->earlier =
        (struct spool){settings, .origin = {NODE, DESTINATION, .instance = 1, .run = RUN}};
    heritage->leftovers =
        (struct leftovers){settings, NODE, DESTINATION, &heritage->log, .log = keep_line};
    for (int i = 0; i < 9; i++)
        add(&heritage->earlier, i % 3 == 0);
    assert_int_equal(list_files(heritage), 0);
    assert_true(spool_save(&heritage->earlier));
    assert_int_equal(list_files(heritage), 3);
    return 0;
}

static int tear_down(void **state)
{
    struct heritage *heritage = *state;
    spool_fini(&heritage->earlier);
    spool_fini(&heritage->taken);
    leftovers_fini(&heritage->leftovers);
    buffer_fini(&heritage->log);
    globfree(&heritage->files);
    scratch_remove(&heritage->folder);
    free(heritage);
    return 0;
}

#define HERITAGE_TEST(name)                           \
    static void name##_in(struct heritage *heritage); \
    static void name(void **state)                    \
    {                                                 \
        name##_in(*state);                            \
    }                                                 \
    static void name##_in(struct heritage *heritage)

static bool take(struct heritage *heritage, uint64_t run)
{
    return leftovers_take(&heritage->leftovers, run, &heritage->taken);
}

// As a coordinator would take them: a digit for each, and a bar where it must acknowledge first.
static void assert_delivers(struct heritage *heritage, const char *expected)
{
    struct buffer sent = {0};
    for (uint64_t last = 0; heritage->taken.count; spool_acknowledge(&heritage->taken, last)) {
        for (const Wire__Delivery *next; (next = spool_next(&heritage->taken, 64, &arena));) {
            assert_int_equal(next->sequence, MAX(last + 1, next->oldest));
            assert_int_equal(next->batch.data[0], last = next->sequence);
            buffer_format(&sent, "%d", (int)last);
        }
        buffer_append_text(&sent, "|");
    }
    assert_string_equal(buffer_text(&sent), expected);
    buffer_fini(&sent);
}

// Of the file that starts with this batch.
static const char *find_file(const struct heritage *heritage, uint64_t sequence)
{
    for (size_t i = 0;; i++) {
        struct spool_file *file;
        struct spool_origin origin;
        struct spool_record first = {0};
        bool is_it =
            spool_file_open(heritage->files.gl_pathv[i], &file, &origin) == SPOOL_FILE_SOUND &&
            spool_file_next(file, &first) && first.sequence == sequence;
        spool_file_close(file);
        if (is_it)
            return heritage->files.gl_pathv[i];
    }
}

static void overwrite(const char *path, off_t offset)
{
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, "\x7f", 1, offset), 1);
    close(fd);
}

static bool has_logged(const struct heritage *heritage, const char *words)
{
    return strstr(buffer_text(&heritage->log), words);
}

HERITAGE_TEST(a_spool_is_taken_only_once_its_agent_is_gone_and_by_one_heir)
{
    assert_false(take(heritage, RUN));
    spool_fini(&heritage->earlier);
    assert_true(take(heritage, 0));
    assert_false(leftovers_take(&heritage->leftovers, RUN, &(struct spool){0}));
    assert_delivers(heritage, "123456789|");
    assert_int_equal(list_files(heritage) + heritage->log.size, 0);
}

HERITAGE_TEST(damage_costs_only_what_it_touches_and_a_torn_end_is_known)
{
    spool_fini(&heritage->earlier);
    overwrite(find_file(heritage, 4), 2 * KIB);
    assert_int_equal(truncate(find_file(heritage, 7), 3 * KIB), 0);
    assert_true(take(heritage, RUN) && has_logged(heritage, "torn or damaged"));
    assert_false(spool_holds_last(&heritage->taken));
    assert_int_equal(heritage->taken.origin.length_ns, 9 * 5);
    assert_delivers(heritage, "1234|678|");
}

HERITAGE_TEST(no_damaged_byte_gets_a_wrong_batch_delivered)
{
    for (off_t offset = 0; offset < 400; offset++) {
        spool_fini(&heritage->earlier);
        list_files(heritage);
        overwrite(find_file(heritage, heritage->earlier.origin.sequence - 2), offset);
        assert_true(take(heritage, RUN) || heritage->log.size);
        for (const Wire__Delivery *next; (next = spool_next(&heritage->taken, 1, &arena));) {
            assert_int_equal(next->batch.data[0], (uint8_t)next->sequence);
            spool_acknowledge(&heritage->taken, next->sequence);
        }
        for (int i = 0; i < 3; i++)
            add(&heritage->earlier, i == 0);
        assert_true(spool_save(&heritage->earlier));
    }
    assert_true(has_logged(heritage, "header is damaged") && has_logged(heritage, "newer agent"));
}

HERITAGE_TEST(files_that_others_could_have_made_are_named_once_and_left_alone)
{
    spool_fini(&heritage->earlier);
    char *const *paths = heritage->files.gl_pathv, elsewhere[2][64];
    for (int i = 0; i < 2; i++)
        snprintf(elsewhere[i], sizeof elsewhere[i], "%s/%d", heritage->folder.path, i);
    assert_true(chmod(paths[0], 0666) == 0 && link(paths[1], elsewhere[0]) == 0 &&
                rename(paths[2], elsewhere[1]) == 0 && symlink(elsewhere[1], paths[2]) == 0);
    assert_false(take(heritage, RUN));
    for (int i = 0; i < 3; i++)
        assert_true(has_logged(heritage, paths[i]));
    size_t logged = heritage->log.size;
    assert_false(take(heritage, RUN));
    assert_int_equal(heritage->log.size, logged);
    assert_int_equal(list_files(heritage), 5);
}

HERITAGE_TEST(a_new_run_at_the_same_address_ends_a_spool_and_one_elsewhere_does_not)
{
    spool_fini(&heritage->earlier);
    heritage->leftovers.destination++;
    assert_false(take(heritage, 0) || take(heritage, RUN + 1));
    assert_int_equal(list_files(heritage), 3);
    heritage->leftovers.destination--;
    assert_false(take(heritage, RUN + 1));
    assert_true(!list_files(heritage) && has_logged(heritage, "previous run"));
}

HERITAGE_TEST(another_nodes_spool_is_never_taken_and_goes_after_a_week)
{
    spool_fini(&heritage->earlier);
    heritage->leftovers.node++;
    const struct timespec long_ago[] = {{.tv_sec = 1}, {.tv_sec = time(NULL) - 8L * 86400}};
    assert_int_equal(utimensat(AT_FDCWD, heritage->files.gl_pathv[0], long_ago, 0), 0);
    assert_false(take(heritage, RUN));
    assert_int_equal(list_files(heritage), 2);
}

HERITAGE_TEST(the_files_stay_within_the_limit)
{
    for (int i = 0; i < 200; i++) {
        add(&heritage->earlier, i % 3 == 0);
        assert_true(spool_save(&heritage->earlier));
        struct stat status;
        size_t size = 0;
        for (size_t count = list_files(heritage); count-- > 0; size += status.st_size)
            assert_int_equal(stat(heritage->files.gl_pathv[count], &status), 0);
        assert_in_range(size, 9 * KIB, 64 * KIB);
    }
    assert_true(heritage->earlier.dropped);
}

struct lonely_agent {
    int64_t now_ns;
    Wire__Mode mode;
};

static int64_t read_clock(void *context)
{
    return ((struct lonely_agent *)context)->now_ns;
}

static void dial(void *context)
{
    (void)context;
}

static void send_request(void *context, const Wire__Request *request)
{
    (void)context, (void)request;
}

static void ignore_line(void *context, const char *line)
{
    (void)context, (void)line;
}

static void describe(void *context, Wire__Poll *poll, bool with_inventory, struct arena *memory)
{
    (void)context, (void)poll, (void)with_inventory, (void)memory;
}

static void follow(void *context, const Wire__Plan *plan)
{
    ((struct lonely_agent *)context)->mode = plan->mode;
}

// After one plan, with a batch of 1 KiB each minute.
static int64_t minutes_until_standby(struct spool_settings spool)
{
    struct lonely_agent agent = {0};
    struct uplink *uplink =
        uplink_create(&(struct uplink_settings){.instance = 1, .spool = spool},
                      (struct uplink_world){&agent, read_clock, dial, send_request, ignore_line},
                      (struct uplink_events){&agent, describe, .planned = follow});
    Wire__Plan plan = WIRE__PLAN__INIT;
    plan.mode = WIRE__MODE__SAMPLE;
    plan.period_ns = SECOND;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.body_case = WIRE__REPLY__BODY_PLAN;
    reply.plan = &plan;
    uplink_client_events(uplink).connected(uplink);
    uplink_client_events(uplink).replied(uplink, &reply);
    for (uint8_t bytes[KIB] = {0}; agent.mode == WIRE__MODE__SAMPLE; uplink_maintain(uplink)) {
        Wire__Delivery delivery = WIRE__DELIVERY__INIT;
        delivery.batch = (ProtobufCBinaryData){sizeof bytes, bytes};
        uplink_deliver(uplink, &delivery, true);
        agent.now_ns += MINUTE;
    }
    uplink_destroy(uplink);
    return agent.now_ns / MINUTE;
}

HERITAGE_TEST(a_lasting_spool_is_filled_for_up_to_a_day_before_its_agent_stands_by)
{
    const char *folder = heritage->folder.path;
    assert_int_equal(minutes_until_standby((struct spool_settings){folder, 8 * MIB, false}), 16);
    assert_int_equal(minutes_until_standby((struct spool_settings){folder, 8 * MIB, true}),
                     24 * 60 + 1);
    assert_in_range(minutes_until_standby((struct spool_settings){folder, 100 * KIB, true}), 70,
                    100);
}

#define with_heritage(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_kept_and_sent_again_until_it_is_acknowledged),
        cmocka_unit_test(past_the_limit_whole_segments_go_oldest_first),
        cmocka_unit_test(what_memory_cannot_hold_comes_back_from_disk_and_leaves_no_file_open),
        cmocka_unit_test(with_no_disk_memory_holds_the_newest),
        with_heritage(a_spool_is_taken_only_once_its_agent_is_gone_and_by_one_heir),
        with_heritage(damage_costs_only_what_it_touches_and_a_torn_end_is_known),
        with_heritage(no_damaged_byte_gets_a_wrong_batch_delivered),
        with_heritage(files_that_others_could_have_made_are_named_once_and_left_alone),
        with_heritage(a_new_run_at_the_same_address_ends_a_spool_and_one_elsewhere_does_not),
        with_heritage(another_nodes_spool_is_never_taken_and_goes_after_a_week),
        with_heritage(the_files_stay_within_the_limit),
        with_heritage(a_lasting_spool_is_filled_for_up_to_a_day_before_its_agent_stands_by),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_fini(&arena);
    return failures;
}
