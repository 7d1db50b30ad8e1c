// The services that hand out temporary credentials. The texts live in the config's arena.
#pragma once

#include "push/aws_config.h"
#include "push/exchange.h"

struct credentials {
    const char *key, *secret;
    const char *session; // or null
};

struct aws {
    struct exchange *exchange;
    struct aws_config config;
};

struct aws_role {
    const char *arn;
    const char *session_name, *external_id, *duration_seconds; // or null
};

MUST_CHECK bool aws_assume_role(struct aws *aws, const struct aws_role *role,
                                struct credentials source, struct credentials *credentials,
                                struct error *error);
MUST_CHECK bool aws_assume_web_identity(struct aws *aws, const struct aws_role *role,
                                        const char *token_file, struct credentials *credentials,
                                        struct error *error);

// Null unless the environment names the container's service.
const char *aws_container_url(const struct aws *aws);
MUST_CHECK bool aws_ask_container(struct aws *aws, struct credentials *credentials,
                                  struct error *error);
MUST_CHECK bool aws_ask_instance(struct aws *aws, struct credentials *credentials,
                                 struct error *error);

// Null for credentials that have no session.
const char *credentials_session_header(const struct credentials *credentials, struct arena *arena);
