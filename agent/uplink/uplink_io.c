#include "uplink/uplink_io.h"

#include "common/clock.h"
#include "common/log.h"

#include <sodium.h>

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
    struct client_events events = uplink_client_events(io->uplink);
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

void uplink_io_init(struct uplink_io *io, struct uplink_settings settings,
                    struct uplink_events events)
{
    randombytes_buf(&settings.instance, sizeof settings.instance);
    settings.coordinator = address_display(&io->coordinator->address);
    io->uplink = uplink_create(
        &settings, (struct uplink_world){io, read_clock, dial, send_request, write_log}, events);
}

void uplink_io_fini(struct uplink_io *io)
{
    client_destroy(io->client);
    uplink_destroy(io->uplink);
}
