// Each from_ function returns true with no key if its place is not set up.
#include "push/credentials.h"

#include "common/file.h"
#include "common/text.h"

#include <string.h>
#include <strings.h>

#define MAX_ROLES 16 // each assumed with the credentials of the next
#define EXPORT_ADVICE "'aws configure export-credentials --format env' gives keys that will do"

typedef const char *setting_getter(const struct aws_config *config, const char *profile,
                                   const char *name);

static bool check(const struct credentials *credentials, const char *place, struct error *error)
{
    if (!credentials->key)
        return true;
    if (!credentials->secret)
        return FAIL(error, "%s has an AWS access key id, and no secret access key", place);
    return (fits_in_header(credentials->key) && fits_in_header(credentials->session)) ||
           FAIL(error, "the AWS credentials of %s have a line break in them", place);
}

static bool from_environment(struct aws *aws, struct credentials *credentials, struct error *error)
{
    struct arena *arena = aws->config.arena;
    const char *session = environment_text("AWS_SECURITY_TOKEN", arena);
    *credentials =
        (struct credentials){environment_text("AWS_ACCESS_KEY_ID", arena),
                             environment_text("AWS_SECRET_ACCESS_KEY", arena),
                             session ? session : environment_text("AWS_SESSION_TOKEN", arena)};
    return check(credentials, "the environment", error);
}

static bool from_keys(struct aws *aws, setting_getter *get, const char *profile,
                      struct credentials *credentials, struct error *error)
{
    const char *session = get(&aws->config, profile, "aws_security_token");
    *credentials =
        (struct credentials){get(&aws->config, profile, "aws_access_key_id"),
                             get(&aws->config, profile, "aws_secret_access_key"),
                             session ? session : get(&aws->config, profile, "aws_session_token")};
    return check(credentials, arena_format(aws->config.arena, "the profile '%.100s'", profile),
                 error);
}

static bool lacks(const struct aws *aws, const char *profile, const char *name, struct error *error)
{
    return !aws_config_get(&aws->config, profile, name) ||
           FAIL(error, "profcoord cannot follow the %s of AWS's profile '%.50s'; " EXPORT_ADVICE,
                name, profile);
}

// Variables apply to the profile in use, and not to one that is the source of a role.
static const char *web_setting(const struct aws *aws, const char *source, const char *variable,
                               const char *name)
{
    return source ? aws_config_get(&aws->config, source, name)
                  : aws_config_choose(&aws->config, variable, name);
}

static bool from_web_identity(struct aws *aws, const char *source, struct credentials *credentials,
                              struct error *error)
{
    const char *file =
        web_setting(aws, source, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    struct aws_role role = {
        web_setting(aws, source, "AWS_ROLE_ARN", "role_arn"),
        .session_name = web_setting(aws, source, "AWS_ROLE_SESSION_NAME", "role_session_name")};
    return !file || ((role.arn || FAIL(error, "a web identity needs a role; set AWS_ROLE_ARN")) &&
                     aws_assume_web_identity(aws, &role, file, credentials, error));
}

// Of `source`, or if that is null of the profile in use.
static bool from_profile(struct aws *aws, const char *source, struct credentials *credentials,
                         struct error *error)
{
    const char *profile = source ? source : aws->config.profile;
    if (!from_web_identity(aws, source, credentials, error))
        return false;
    if (!credentials->key &&
        !(lacks(aws, profile, "sso_role_name", error) &&
          lacks(aws, profile, "sso_account_id", error) &&
          from_keys(aws, aws_config_get_credential, profile, credentials, error)))
        return false;
    return credentials->key || (lacks(aws, profile, "login_session", error) &&
                                lacks(aws, profile, "credential_process", error) &&
                                from_keys(aws, aws_config_get, profile, credentials, error));
}

static bool from_named_source(struct aws *aws, const char *name, struct credentials *credentials,
                              struct error *error)
{
    return strcasecmp(name, "Environment") == 0    ? from_environment(aws, credentials, error)
           : strcasecmp(name, "EcsContainer") == 0 ? aws_ask_container(aws, credentials, error)
           : strcasecmp(name, "Ec2InstanceMetadata") == 0
               ? aws_ask_instance(aws, credentials, error)
               : FAIL(error, "'%.50s' is no credential_source; check AWS's config", name);
}

static bool has_role(const struct aws_config *config, const char *profile)
{
    return aws_config_get(config, profile, "role_arn") &&
           !aws_config_get(config, profile, "web_identity_token_file");
}

// NOLINTNEXTLINE(misc-no-recursion): see MAX_ROLES
static bool from_role(struct aws *aws, const char *profile, int depth,
                      struct credentials *credentials, struct error *error)
{
    const struct aws_config *config = &aws->config;
    const char *source = aws_config_get(config, profile, "source_profile"),
               *named = aws_config_get(config, profile, "credential_source");
    if (!lacks(aws, profile, "mfa_serial", error))
        return false;
    if (!source == !named)
        return FAIL(error,
                    "AWS's profile '%.100s' has a role_arn, so it needs either a source_profile or "
                    "a credential_source",
                    profile);
    if (depth == MAX_ROLES)
        return FAIL(error, "AWS's source profiles form a loop, or a chain of over %d", MAX_ROLES);

    bool is_found =
        named ? from_named_source(aws, named, credentials, error)
        : has_role(config, source) && !aws_config_get(config, source, "aws_access_key_id")
            ? from_role(aws, source, depth + 1, credentials, error)
            : from_profile(aws, source, credentials, error);
    struct aws_role role = {aws_config_get(config, profile, "role_arn"),
                            aws_config_get(config, profile, "role_session_name"),
                            aws_config_get(config, profile, "external_id"),
                            aws_config_get(config, profile, "duration_seconds")};
    return is_found &&
           (credentials->key ||
            FAIL(error, "'%.50s', the source of AWS's profile '%.50s', has no credentials",
                 named ? named : source, profile)) &&
           check(credentials, "a service", error) &&
           aws_assume_role(aws, &role, *credentials, credentials, error);
}

// Those of boto 2 and of the first EC2 tools.
static bool has_no_old_keys(struct arena *arena, struct error *error)
{
    const char *given = environment_text("BOTO_CONFIG", arena), *home = getenv("HOME");
    const char *paths[] = {environment_text("AWS_CREDENTIAL_FILE", arena),
                           given ? given : "/etc/boto.cfg",
                           given || !home ? NULL : arena_format(arena, "%s/.boto", home)};
    struct buffer text = {0};
    const char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(paths); i++)
        if (paths[i] && file_read(paths[i], MIB, &text) &&
            (strstr(buffer_text(&text), "\naws_access_key_id") ||
             strstr(buffer_text(&text), "AWSAccessKeyId")))
            found = paths[i];
    buffer_fini(&text);
    return !found ||
           FAIL(error,
                "profcoord does not read the keys of %.100s; move them to ~/.aws/credentials",
                found);
}

static bool from_machine(struct aws *aws, struct credentials *credentials, struct error *error)
{
    if (aws_container_url(aws))
        return aws_ask_container(aws, credentials, error);
    return aws_ask_instance(aws, credentials, error) ||
           FAIL(error, "there are no AWS credentials; set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or give the container or instance a role");
}

bool credentials_find(struct aws *aws, struct credentials *credentials, struct error *error)
{
    const struct aws_config *config = &aws->config;
    return from_environment(aws, credentials, error) &&
           (credentials->key || (has_role(config, config->profile)
                                     ? from_role(aws, config->profile, 0, credentials, error)
                                     : from_profile(aws, NULL, credentials, error))) &&
           (credentials->key ||
            (has_no_old_keys(config->arena, error) && from_machine(aws, credentials, error))) &&
           check(credentials, "a service", error);
}
