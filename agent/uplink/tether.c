#include "uplink/tether.h"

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
    struct tether *tether = context;
    client_destroy(tether->client);
    tether->client = NULL;

    struct token token;
    struct error error;
    struct client_events events = uplink_client_events(tether->uplink);
    if (token_find(tether->token_file, &token, &error) != TOKEN_FOUND ||
        !client_create(tether->loop, tether->coordinator, &token, events, &tether->client, &error))
        events.ended(events.context, ENDING_DENIED, &error);
}

static void send_request(void *context, const Wire__Request *request)
{
    client_send(((struct tether *)context)->client, request);
}

static void write_log(void *context, const char *line)
{
    (void)context;
    log_line("%s", line);
}

void tether_init(struct tether *tether, struct uplink_settings settings,
                 struct uplink_events events)
{
    randombytes_buf(&settings.instance, sizeof settings.instance);
    settings.coordinator = address_display(&tether->coordinator->address);
    tether->uplink = uplink_create(
        &settings, (struct uplink_world){tether, read_clock, dial, send_request, write_log},
        events);
}

void tether_fini(struct tether *tether)
{
    client_destroy(tether->client);
    uplink_destroy(tether->uplink);
}
