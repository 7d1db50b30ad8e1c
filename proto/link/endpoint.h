// Where a link starts or ends: an address, and for tls+tcp:// the certificates.
#pragma once

#include "link/address.h"

// Paths of PEM files, or null.
struct tls_files {
    const char *certificate; // ours, with its chain
    const char *key;         // if it is not in that file
    const char *authorities; // who signs the peer's
};

struct endpoint {
    struct address address;
    struct tls_files tls;
};

// clang-format off
#define TLS_OPTIONS(files, authorities_help)                                                 \
    {"tls-cert", .value_name = "FILE", .text = &(files)->certificate,                        \
     .help = "for tls+tcp://: this side's certificate"},                                     \
    {"tls-key", .value_name = "FILE", .text = &(files)->key,                                 \
     .help = "its key, if that is not in the same file"},                                    \
    {"tls-ca", .value_name = "FILE", .text = &(files)->authorities, .help = (authorities_help)}
#define CALLER_TLS_OPTIONS(files) TLS_OPTIONS(files, "who signs the coordinator's certificate")
// clang-format on

// Sets the address, and checks that the files suit it and can be used.
MUST_CHECK bool endpoint_parse(const char *text, bool is_listener, struct endpoint *endpoint,
                               struct error *error);

struct nng_stream_listener;
struct nng_stream_dialer;

// A port of 0 is replaced with the one chosen. On failure there is nothing to free.
MUST_CHECK bool endpoint_listen(struct endpoint *endpoint, struct nng_stream_listener **listener,
                                struct error *error);
MUST_CHECK bool endpoint_prepare_dial(const struct endpoint *endpoint,
                                      struct nng_stream_dialer **dialer, struct error *error);
