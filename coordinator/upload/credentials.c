#include "upload/credentials.h"

#include "common/file.h"
#include "common/text.h"
#include "export/summary.h"

#include <string.h>
#include <strings.h>

#define CONTAINER_SERVICE "http://169.254.170.2"
#define INSTANCE_SERVICE "http://169.254.169.254"
#define MAX_FILE_SIZE MIB

static void read_setting(char *line, struct arena *arena, struct credentials *credentials)
{
    char *name = text_trim(strsep(&line, "="));
    const char **field = strcasecmp(name, "aws_access_key_id") == 0       ? &credentials->key
                         : strcasecmp(name, "aws_secret_access_key") == 0 ? &credentials->secret
                         : strcasecmp(name, "aws_session_token") == 0     ? &credentials->session
                                                                          : NULL;
    if (field && line && *text_trim(line))
        *field = arena_text(arena, text_trim(line));
}

static void read_profile(const char *profile, struct arena *arena, struct credentials *credentials)
{
    const char *path = environment_text("AWS_SHARED_CREDENTIALS_FILE", arena),
               *home = getenv("HOME");
    struct buffer text = {0};
    bool is_read =
        file_read(path ? path : arena_format(arena, "%s/.aws/credentials", home ? home : ""),
                  MAX_FILE_SIZE, &text);
    bool is_inside = false;
    for (char *rest = is_read ? (char *)text.bytes : NULL, *line; (line = strsep(&rest, "\r\n"));) {
        line = text_trim(line + (text_starts_with(line, "\xef\xbb\xbf") ? 3 : 0));
        if (*line == '[')
            is_inside = text_equal(text_trim(strsep(&line, "]") + 1), profile);
        else if (is_inside)
            read_setting(line, arena, credentials);
    }
    buffer_fini(&text);
}

static bool fetch(struct exchange *exchange, const char *url, const char *header,
                  struct arena *arena, struct credentials *credentials, struct error *error)
{
    if (!exchange_perform(exchange, &(struct request){"GET", url, {header}, .is_nearby = true},
                          error))
        return false;
    cJSON *reply = cJSON_Parse(buffer_text(&exchange->body));
    const char *session = json_text(reply, "Token");
    credentials->key = arena_text(arena, json_text(reply, "AccessKeyId"));
    credentials->secret = arena_text(arena, json_text(reply, "SecretAccessKey"));
    credentials->session = *session ? arena_text(arena, session) : NULL;
    cJSON_Delete(reply);
    return (*credentials->key && *credentials->secret) || FAIL(error, "its reply has no key");
}

static bool is_one_line(const char *text)
{
    return !text || !strpbrk(text, "\r\n");
}

static bool ask_container(struct exchange *exchange, const char *url, struct arena *arena,
                          struct credentials *credentials, struct error *error)
{
    const char *token = environment_text("AWS_CONTAINER_AUTHORIZATION_TOKEN", arena);
    const char *path = environment_text("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", arena);
    struct buffer text = {0};
    bool is_read =
        !path || file_read(path, MAX_FILE_SIZE, &text) || FAIL(error, "cannot read %s: %m", path);
    token = path ? text_trim(arena_text(arena, buffer_text(&text))) : token;
    buffer_fini(&text);
    return (is_read && (is_one_line(token) || FAIL(error, "its token has a line break")) &&
            fetch(exchange, url, token ? arena_format(arena, "Authorization: %s", token) : NULL,
                  arena, credentials, error)) ||
           FAIL(error, "cannot get the container's AWS credentials: %s", error->text);
}

static bool ask_instance(struct exchange *exchange, struct arena *arena,
                         struct credentials *credentials, struct error *error)
{
    const char *given = environment_text("AWS_EC2_METADATA_SERVICE_ENDPOINT", arena),
               *base = given ? given : INSTANCE_SERVICE;
    const char *disabled = environment_text("AWS_EC2_METADATA_DISABLED", arena);
    base = arena_format(arena, "%.*s/latest", (int)strlen(base) - text_ends_with(base, "/"), base);
    struct request request = {"PUT",
                              arena_format(arena, "%s/api/token", base),
                              {"X-aws-ec2-metadata-token-ttl-seconds: 300"},
                              "",
                              .is_nearby = true};
    if ((disabled && strcasecmp(disabled, "true") == 0) ||
        !exchange_perform(exchange, &request, error) || !is_one_line(buffer_text(&exchange->body)))
        return false;
    request = (struct request){
        "GET",
        arena_format(arena, "%s/meta-data/iam/security-credentials/", base),
        {arena_format(arena, "X-aws-ec2-metadata-token: %s", buffer_text(&exchange->body))},
        .is_nearby = true};
    return exchange_perform(exchange, &request, error) &&
           fetch(exchange,
                 arena_format(arena, "%s%s", request.url,
                              text_trim(arena_text(arena, buffer_text(&exchange->body)))),
                 request.headers[0], arena, credentials, error);
}

static bool search(struct exchange *exchange, struct arena *arena, struct credentials *credentials,
                   struct error *error)
{
    *credentials = (struct credentials){environment_text("AWS_ACCESS_KEY_ID", arena),
                                        environment_text("AWS_SECRET_ACCESS_KEY", arena),
                                        environment_text("AWS_SESSION_TOKEN", arena)};
    if (credentials->key)
        return credentials->secret ||
               FAIL(error, "AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not");
    const char *profile = environment_text("AWS_PROFILE", arena);
    *credentials = (struct credentials){0};
    read_profile(profile ? profile : "default", arena, credentials);
    if (credentials->key && credentials->secret)
        return true;
    if (profile)
        return FAIL(error,
                    "AWS's credentials file has no keys for the profile '%.100s'; 'aws configure "
                    "export-credentials --format env' gives them",
                    profile);

    const char *relative = environment_text("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", arena);
    const char *url =
        relative ? arena_format(arena, CONTAINER_SERVICE "/%s", relative + (*relative == '/'))
                 : environment_text("AWS_CONTAINER_CREDENTIALS_FULL_URI", arena);
    if (url)
        return ask_container(exchange, url, arena, credentials, error);
    return ask_instance(exchange, arena, credentials, error) ||
           FAIL(error, "there are no AWS credentials; set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or give the container or instance a role");
}

bool credentials_find(struct exchange *exchange, struct arena *arena,
                      struct credentials *credentials, struct error *error)
{
    return search(exchange, arena, credentials, error) &&
           ((is_one_line(credentials->key) && is_one_line(credentials->session)) ||
            FAIL(error, "the AWS credentials have a line break in them"));
}
