#include "one_shot.h"

#include "census/censuses.h"
#include "common/file.h"
#include "common/log.h"
#include "link/loop.h"
#include "sampling/dump.h"

#include <unistd.h>

static bool write_message(const ProtobufCMessage *message, struct error *error)
{
    struct buffer bytes = {0};
    message_pack(message, &bytes);
    bool is_written =
        (fwrite(buffer_text(&bytes), 1, bytes.size, stdout) == bytes.size && fflush(stdout) == 0) ||
        FAIL(error, "cannot write standard output: %m");
    buffer_fini(&bytes);
    return is_written;
}

static bool check_node(const struct agent_settings *settings, struct discovery *discovery,
                       struct error *error)
{
    struct node_checkup *checkup = node_checkup_create(&settings->checkup, discovery);
    const Wire__Checkup *report;
    while (!(report = node_checkup_run(checkup)))
        usleep(CHECKUP_POLL_NS / MICROSECOND);
    bool is_written = write_message(&report->base, error);
    node_checkup_destroy(checkup);
    return is_written;
}

static bool dump_node(const struct agent_settings *settings, struct discovery *discovery,
                      struct error *error)
{
    struct arena arena = {0};
    bool is_written =
        write_message(&dump_create(discovery, ~0U, &settings->labels, &arena)->base, error);
    arena_fini(&arena);
    return is_written;
}

static int discover_and(bool (*answer)(const struct agent_settings *, struct discovery *,
                                       struct error *),
                        const struct agent_settings *settings)
{
    struct discovery discovery;
    struct error error;
    raise_file_limit();
    bool is_written = discovery_init(&discovery, settings->scope, (struct discovery_events){0},
                                     clock_monotonic_ns(), &error) &&
                      answer(settings, &discovery, &error);
    discovery_fini(&discovery);
    return is_written ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}

int one_shot_checkup(const struct agent_settings *settings)
{
    return discover_and(check_node, settings);
}

int one_shot_dump(const struct agent_settings *settings)
{
    return discover_and(dump_node, settings);
}

static bool count_heaps(struct sampler *sampler, const Wire__HeapOrder *order, struct error *error)
{
    struct censuses *censuses = censuses_create(sampler, false);
    const Wire__HeapReport *report;
    censuses_order(censuses, order);
    while (!(report = censuses_run(censuses)))
        usleep(CENSUS_POLL_NS / MICROSECOND);
    bool is_written = write_message(&report->base, error);
    censuses_destroy(censuses);
    return is_written;
}

int one_shot_heap(const struct agent_settings *settings)
{
    struct buffer bytes = {0};
    struct arena arena = {0};
    struct sampler sampler;
    struct error error;
    raise_file_limit();
    const Wire__HeapOrder *order =
        file_read_all(STDIN_FILENO, MAX_MESSAGE_SIZE, &bytes)
            ? message_unpack(&wire__heap_order__descriptor, bytes.bytes, bytes.size, &arena)
            : NULL;
    bool is_written =
        sampler_init(&sampler, &system_clock, settings->scope, (struct batch_sink){0}, &error) &&
        (order || FAIL(&error, "standard input has no order; use 'profctl heap'")) &&
        count_heaps(&sampler, order, &error);
    sampler_fini(&sampler);
    arena_fini(&arena);
    buffer_fini(&bytes);
    return is_written ? EXIT_DONE : log_failure(&error, EXIT_FAILED);
}
