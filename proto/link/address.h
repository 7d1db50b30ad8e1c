#pragma once

#include "common/base.h"

#define DEFAULT_PORT 7763

struct address {
    char scheme[16];
    char host[256]; // for a scheme with no port, all that follows it
    int port;       // -1 for such a scheme
};

struct url {
    char text[300];
};

// Takes "host", "host:port", ":port", "::1", "[::1]:port" or an nng URL. With no host or "*",
// `host` is empty: every interface to a listener, this machine to a dialer.
MUST_CHECK bool address_parse(const char *text, struct address *address, struct error *error);

struct url address_url(const struct address *address);
// As a user would type it.
struct url address_display(const struct address *address);

#define COORDINATOR_OPTION(text_pointer)                                                   \
    {                                                                                      \
        "coordinator", .value_name = "ADDR", .text = (text_pointer),                       \
                       .help = "the coordinator, as host or host:port (default localhost)" \
    }
