#include "push/aws_services.h"

#include "common/file.h"
#include "common/text.h"
#include "export/summary.h"

#include <string.h>
#include <strings.h>

#define CONTAINER_SERVICE "http://169.254.170.2"
#define INSTANCE_SERVICE "http://169.254.169.254"
#define MAX_TOKEN_SIZE MIB

static bool read_token(const char *path, struct arena *arena, const char **token,
                       struct error *error)
{
    struct buffer text = {0};
    bool is_read =
        file_read(path, MAX_TOKEN_SIZE, &text) || FAIL(error, "cannot read %s: %m", path);
    *token = text_trim(arena_text(arena, buffer_text(&text)));
    buffer_fini(&text);
    return is_read;
}

const char *credentials_session_header(const struct credentials *credentials, struct arena *arena)
{
    return credentials->session
               ? arena_format(arena, "x-amz-security-token: %s", credentials->session)
               : NULL;
}

static void add_field(struct buffer *form, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_format(form, "&%s=", name);
    text_append_to_url(form, value, false);
}

static const char *element_of(struct aws *aws, const char *name)
{
    struct buffer value = {0};
    const char *text = exchange_element(aws->exchange, name, &value)
                           ? arena_text(aws->config.arena, buffer_text(&value))
                           : NULL;
    buffer_fini(&value);
    return text;
}

// The request is signed if `signer` has a key.
static bool ask_sts(struct aws *aws, const struct aws_role *role, struct buffer *form,
                    struct credentials signer, struct credentials *credentials, struct error *error)
{
    struct arena *arena = aws->config.arena;
    const char *region, *endpoint;
    if (!aws_config_region(&aws->config, &region, error) ||
        !aws_config_endpoint(&aws->config, "sts", &endpoint, error))
        return false;
    add_field(form, "Version", "2011-06-15");
    add_field(form, "RoleArn", role->arn);
    add_field(form, "RoleSessionName", role->session_name ? role->session_name : "profcoord");
    add_field(form, "ExternalId", role->external_id);
    add_field(form, "DurationSeconds", role->duration_seconds);
    struct request request = {
        "POST",
        endpoint ? arena_format(arena, "%s/", endpoint)
                 : arena_format(arena, "https://sts.%s.%s/", region, aws_domain(region)),
        {"Content-Type: application/x-www-form-urlencoded",
         credentials_session_header(&signer, arena)},
        form->bytes,
        form->size,
        signer.key ? arena_format(arena, "aws:amz:%s:sts", region) : NULL,
        signer.key,
        .password = signer.secret};
    if (!exchange_perform(aws->exchange, &request, error))
        return FAIL(error, "cannot assume the role %.100s: %s", role->arn, error->text);
    *credentials =
        (struct credentials){element_of(aws, "AccessKeyId"), element_of(aws, "SecretAccessKey"),
                             element_of(aws, "SessionToken")};
    return (credentials->key && credentials->secret) ||
           FAIL(error, "STS gives no key for the role %.100s", role->arn);
}

bool aws_assume_role(struct aws *aws, const struct aws_role *role, struct credentials source,
                     struct credentials *credentials, struct error *error)
{
    struct buffer form = {0};
    buffer_append_text(&form, "Action=AssumeRole");
    bool is_assumed = ask_sts(aws, role, &form, source, credentials, error);
    buffer_fini(&form);
    return is_assumed;
}

bool aws_assume_web_identity(struct aws *aws, const struct aws_role *role, const char *token_file,
                             struct credentials *credentials, struct error *error)
{
    const char *token;
    if (!read_token(token_file, aws->config.arena, &token, error))
        return false;
    struct buffer form = {0};
    buffer_append_text(&form, "Action=AssumeRoleWithWebIdentity");
    add_field(&form, "WebIdentityToken", token);
    bool is_assumed = ask_sts(aws, role, &form, (struct credentials){0}, credentials, error);
    buffer_fini(&form);
    return is_assumed;
}

static bool fetch(struct aws *aws, const char *url, const char *header,
                  struct credentials *credentials, struct error *error)
{
    struct arena *arena = aws->config.arena;
    if (!exchange_perform(aws->exchange, &(struct request){"GET", url, {header}, .is_nearby = true},
                          error))
        return false;
    cJSON *reply = cJSON_Parse(buffer_text(&aws->exchange->body));
    const char *session = json_text(reply, "Token");
    credentials->key = arena_text(arena, json_text(reply, "AccessKeyId"));
    credentials->secret = arena_text(arena, json_text(reply, "SecretAccessKey"));
    credentials->session = *session ? arena_text(arena, session) : NULL;
    cJSON_Delete(reply);
    return (*credentials->key && *credentials->secret) || FAIL(error, "its reply has no key");
}

const char *aws_container_url(const struct aws *aws)
{
    struct arena *arena = aws->config.arena;
    const char *relative = environment_text("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", arena);
    return relative ? arena_format(arena, CONTAINER_SERVICE "/%s", relative + (*relative == '/'))
                    : environment_text("AWS_CONTAINER_CREDENTIALS_FULL_URI", arena);
}

bool aws_ask_container(struct aws *aws, struct credentials *credentials, struct error *error)
{
    struct arena *arena = aws->config.arena;
    const char *url = aws_container_url(aws);
    const char *token = environment_text("AWS_CONTAINER_AUTHORIZATION_TOKEN", arena);
    const char *path = environment_text("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", arena);
    return ((url || FAIL(error, "the environment names no service")) &&
            (!path || read_token(path, arena, &token, error)) &&
            (fits_in_header(token) || FAIL(error, "its token has a line break")) &&
            fetch(aws, url, token ? arena_format(arena, "Authorization: %s", token) : NULL,
                  credentials, error)) ||
           FAIL(error, "cannot get the container's AWS credentials: %s", error->text);
}

bool aws_ask_instance(struct aws *aws, struct credentials *credentials, struct error *error)
{
    struct arena *arena = aws->config.arena;
    const struct buffer *reply = &aws->exchange->body;
    const char *disabled = environment_text("AWS_EC2_METADATA_DISABLED", arena);
    if (disabled && strcasecmp(disabled, "true") == 0)
        return FAIL(error, "AWS_EC2_METADATA_DISABLED forbids asking the instance for credentials");
    const char *base = aws_config_choose(&aws->config, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                         "ec2_metadata_service_endpoint");
    base = base ? base : INSTANCE_SERVICE;
    base = arena_format(arena, "%.*s/latest", (int)strlen(base) - text_ends_with(base, "/"), base);
    struct request request = {"PUT",
                              arena_format(arena, "%s/api/token", base),
                              {"X-aws-ec2-metadata-token-ttl-seconds: 300"},
                              "",
                              .is_nearby = true};
    if (!exchange_perform(aws->exchange, &request, error))
        return false;
    if (!fits_in_header(buffer_text(reply)))
        return FAIL(error, "the instance's token has a line break");
    request =
        (struct request){"GET",
                         arena_format(arena, "%s/meta-data/iam/security-credentials/", base),
                         {arena_format(arena, "X-aws-ec2-metadata-token: %s", buffer_text(reply))},
                         .is_nearby = true};
    return exchange_perform(aws->exchange, &request, error) &&
           fetch(aws,
                 arena_format(arena, "%s%s", request.url,
                              text_trim(arena_text(arena, buffer_text(reply)))),
                 request.headers[0], credentials, error);
}
