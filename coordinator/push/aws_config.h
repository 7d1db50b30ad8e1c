// AWS's settings: the profiles of ~/.aws/config and ~/.aws/credentials, and the variables over
// them.
#pragma once

#include "common/arena.h"
#include "common/array.h"

struct aws_setting {
    bool is_in_credentials;
    const char *section, *name,
        *value; // such as "profile work"; a nested name is "s3.endpoint_url"
};

struct aws_config {
    struct arena *arena; // holds every text
    const char *profile; // the one in use
    ARRAY(struct aws_setting) settings;
};

// Fails if a file is malformed, or the profile that was asked for is in neither. Finish it either
// way.
MUST_CHECK bool aws_config_init(struct aws_config *config, struct arena *arena,
                                struct error *error);
void aws_config_fini(struct aws_config *config);

// These give null for what is unset. The credentials file overrides the other.
const char *aws_config_get(const struct aws_config *config, const char *profile, const char *name);
const char *aws_config_get_credential(const struct aws_config *config, const char *profile,
                                      const char *name);
// The variable, or else the setting of the profile in use.
const char *aws_config_choose(const struct aws_config *config, const char *variable,
                              const char *name);

MUST_CHECK bool aws_config_region(const struct aws_config *config, const char **region,
                                  struct error *error);
bool aws_is_region(const char *text);
const char *aws_domain(const char *region);
// For "s3" or "sts". The URL has no slash at its end, and is null for AWS's own.
MUST_CHECK bool aws_config_endpoint(const struct aws_config *config, const char *service,
                                    const char **url, struct error *error);
