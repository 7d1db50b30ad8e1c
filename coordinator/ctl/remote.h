// A conversation with a running coordinator, one question at a time.
#pragma once

#include "common/options.h"
#include "export/summary.h"
#include "link/client.h"

struct remote_flags {
    const char *coordinator, *token_file;
    struct tls_files tls;
    bool json;
};

#define REMOTE_OPTIONS(flags)                                                                \
    COORDINATOR_OPTION(&(flags)->coordinator), TOKEN_FILE_OPTION(&(flags)->token_file),      \
        CALLER_TLS_OPTIONS(&(flags)->tls),                                                   \
    {                                                                                        \
        "json", .help = "print JSON", .flag = &(flags)->json, .never_from_environment = true \
    }

#define TIMEOUT_OPTION(timeout_ns)                                                \
    {                                                                             \
        "timeout", .value_name = "T", .duration_ns = (timeout_ns), .min = 1,      \
                   .help = "wait this long for the nodes to answer (default 10s)" \
    }

struct remote;

struct remote *remote_create(void);
MUST_CHECK bool remote_find(const struct remote_flags *flags, struct endpoint *endpoint,
                            struct error *error);
MUST_CHECK bool remote_connect(struct remote *remote, const struct endpoint *endpoint,
                               const struct token *token, enum ending *ending, struct error *error);
// Those three. Returns the exit status, having logged any failure. Close `*remote` either way.
MUST_CHECK int remote_open(const struct remote_flags *flags, struct remote **remote);
void remote_close(struct remote *remote);

// For some nodes and processes. It points into the first list, and with pids into `arena`.
Wire__Command remote_command(Wire__Verb verb, const text_list *nodes, const integer_list *pids,
                             struct arena *arena);
// The answer lasts until the next question.
MUST_CHECK bool remote_ask(struct remote *remote, Wire__Command *command,
                           const Wire__Answer **answer, struct error *error);
// While it waits for a stop, it prints the findings as soon as they come.
bool remote_has_printed_findings(const struct remote *remote, const cJSON *summary);
// The caller owns `*summary`.
MUST_CHECK bool answer_summary(const Wire__Answer *answer, cJSON **summary, struct error *error);
void answer_add_unconfirmed(const Wire__Answer *answer, cJSON *object);
// All of those, for one command that the nodes answer. Returns the exit status.
int remote_gather(const struct remote_flags *flags, Wire__Command *command, cJSON **answers);
