#include "uplink/uplink_io.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

#include <sodium.h>
#include <string.h>

static int64_t read_clock(void *context)
{
    (void)context;
    return clock_monotonic_ns();
}

// Reads the token and certificates each time, since they may appear or be renewed while we wait.
static void dial(void *context)
{
    struct uplink_io *io = context;
    client_destroy(io->client);
    io->client = NULL;

    struct token token;
    struct error error;
    struct client_events events = handover_client_events(&io->handover);
    if (token_find(io->token_file, &token, &error) != TOKEN_FOUND ||
        !client_create(io->loop, io->coordinator, &token, events, &io->client, &error))
        events.ended(events.context, ENDING_DENIED, &error);
}

static void send_request(void *context, const Wire__Request *request)
{
    client_send(((struct uplink_io *)context)->client, request);
}

static void write_log(void *context, const char *line)
{
    (void)context;
    log_line("%s", line);
}

// Each boot has a monotonic clock of its own, and a time namespace shifts it.
static uint64_t identify_clock(const struct machine *machine)
{
    struct buffer offsets = {0};
    uint64_t id = hash_bytes(0, machine->boot_id, strlen(machine->boot_id));
    if (file_read("/proc/self/timens_offsets", KIB, &offsets))
        id = hash_bytes(id, buffer_text(&offsets), offsets.size);
    buffer_fini(&offsets);
    return id;
}

void uplink_io_init(struct uplink_io *io, struct uplink_settings settings,
                    struct uplink_events events)
{
    randombytes_buf(&settings.instance, sizeof settings.instance);
    settings.coordinator = address_display(&io->coordinator->address);
    settings.clock_id = identify_clock(&settings.machine);
    struct uplink_world world = {io, read_clock, dial, send_request, write_log};
    io->uplink = uplink_create(&settings, world, events);
    handover_init(&io->handover, io->uplink, settings.spool, world);
}

void uplink_io_fini(struct uplink_io *io)
{
    client_destroy(io->client);
    handover_fini(&io->handover);
    uplink_destroy(io->uplink);
}
