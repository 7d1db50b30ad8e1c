// Serves /metrics and /healthz from what the loop last gave it. They need no token.
#pragma once

#include "common/buffer.h"

struct metrics_server;

// "PORT", ":PORT" or "HOST:PORT". Destroy `*server` even on failure.
MUST_CHECK bool metrics_server_create(const char *address, struct metrics_server **server,
                                      struct error *error);
void metrics_server_destroy(struct metrics_server *server); // it takes null

int metrics_server_port(const struct metrics_server *server);
// Takes the text. The service is healthy for as long as this is called now and then.
void metrics_server_publish(struct metrics_server *server, struct buffer text);
