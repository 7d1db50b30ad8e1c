#include "push/otlp_client.h"

#include "common/authorities.h"
#include "common/clock.h"
#include "common/text.h"
#include "export/gzip.h"
#include "export/otlp.pb-c.h"
#include "push/exchange.h"
#include "wire/message.h"

#include <stdlib.h>
#include <string.h>

#define PROFILES_PATH "/v1development/profiles"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"
#define TIMEOUT_MS 30000L
#define MAX_REPLY_SIZE (64 * KIB)
#define MAX_RETRY_AFTER_SECONDS 3600

static bool parse_url(CURLU *parsed, const char *text, struct arena *arena, struct error *error)
{
    const char *url = text_trim(arena_text(arena, text));
    char *path;
    if (strncasecmp(url, "https://", 8) != 0 && strncasecmp(url, "http://", 7) != 0)
        return FAIL(error, "--otlp needs a URL that starts with http:// or https://, such as "
                           "http://collector:4318");
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) ||
        curl_url_get(parsed, CURLUPART_PATH, &path, 0))
        return FAIL(error, "the URL of --otlp is malformed; write a space as %%20");
    for (size_t length = strlen(path); length && path[length - 1] == '/';)
        path[--length] = 0;
    const char *rest = text_ends_with(path, PROFILES_PATH) ? "" : PROFILES_PATH;
    curl_url_set(parsed, CURLUPART_PATH, arena_format(arena, "%s%s", path, rest), 0);
    curl_free(path);
    return true;
}

// From NAME=VALUE, whose value is escaped as in a URL.
static bool add_header(struct otlp_client *client, char *pair, struct arena *arena)
{
    const char *name = text_trim(strsep(&pair, "="));
    if (!pair || !*name || name[strspn(name, NAME_LETTERS)])
        return false;
    int length;
    char *value = curl_easy_unescape(client->curl, text_trim(pair), 0, &length);
    bool is_sound = value && strlen(value) == (size_t)length && fits_in_header(value);
    if (is_sound)
        client->headers =
            curl_slist_append(client->headers, arena_format(arena, "%s: %s", name, value));
    curl_free(value);
    return is_sound;
}

static bool read_headers(struct otlp_client *client, struct arena *arena, struct error *error)
{
    const char *variable = "OTEL_EXPORTER_OTLP_PROFILES_HEADERS";
    if (!environment_text(variable, arena))
        variable = "OTEL_EXPORTER_OTLP_HEADERS";
    char *rest = (char *)environment_text(variable, arena);
    for (int number = 1; rest; number++) {
        char *pair = text_trim(strsep(&rest, ","));
        if (*pair && !add_header(client, pair, arena))
            return FAIL(error,
                        "entry %d of %s is not NAME=VALUE on one line; write a comma as %%2C",
                        number, variable);
    }
    return true;
}

static size_t keep_reply(char *bytes, size_t one, size_t size, void *context)
{
    struct buffer *reply = context;
    buffer_append(reply, bytes, MIN(one * size, MAX_REPLY_SIZE - reply->size));
    return size;
}

// libcurl asks at least once a second.
static int is_overdue(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    int64_t deadline_ns = ((struct otlp_client *)context)->deadline_ns;
    return deadline_ns && clock_monotonic_ns() >= deadline_ns;
}

static void set_options(struct otlp_client *client)
{
    CURL *curl = client->curl;
    const char *authorities = authorities_find();
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    curl_easy_setopt(curl, CURLOPT_CURLU, client->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profcoord/" PROFCOORD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_overdue);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); // or giving up would wait for a name server
#endif
}

bool otlp_client_init(struct otlp_client *client, const char *url, struct error *error)
{
    static const char *const own[] = {"Content-Type: application/x-protobuf",
                                      "Content-Encoding: gzip", "Expect:"};
    *client = (struct otlp_client){curl_easy_init(), .url = curl_url()};
    if (!client->curl || !client->url)
        abort(); // out of memory
    for (size_t i = 0; i < COUNT_OF(own); i++)
        client->headers = curl_slist_append(client->headers, own[i]);
    struct arena arena = {0};
    bool is_sound =
        parse_url(client->url, url, &arena, error) && read_headers(client, &arena, error);
    arena_fini(&arena);
    set_options(client);
    return is_sound;
}

void otlp_client_fini(struct otlp_client *client)
{
    curl_easy_cleanup(client->curl);
    curl_url_cleanup(client->url);
    curl_slist_free_all(client->headers);
    buffer_fini(&client->body);
    buffer_fini(&client->reply);
}

static enum otlp_outcome read_success(const struct buffer *reply, struct arena *arena,
                                      struct error *error)
{
    const Otlp__Response *response =
        message_unpack(&otlp__response__descriptor, buffer_text(reply), reply->size, arena);
    if (!response || !response->partial_success ||
        response->partial_success->rejected_profiles <= 0)
        return OTLP_ACCEPTED;
    error_format(error, "the collector rejects some profiles: %.150s",
                 response->partial_success->message);
    return OTLP_REFUSED;
}

// Only a complaint about the data is quoted: any other may repeat a credential.
static enum otlp_outcome read_failure(long status, const struct buffer *reply, struct arena *arena,
                                      struct error *error)
{
    const Otlp__Status *complaint =
        status == 400
            ? message_unpack(&otlp__status__descriptor, buffer_text(reply), reply->size, arena)
            : NULL;
    const char *detail = complaint                        ? complaint->message
                         : status == 401 || status == 403 ? "check OTEL_EXPORTER_OTLP_HEADERS"
                         : status == 404 ? "check the URL, and that it has a pipeline for profiles"
                                         : "";
    error_format(error, "the collector answers %ld%s%.150s", status, *detail ? ": " : "", detail);
    if (status < 400 || status == 429 || (status >= 502 && status <= 504))
        return OTLP_FAILED;
    return status == 413 ? OTLP_TOO_LARGE : OTLP_REFUSED;
}

static void compress_request(const struct buffer *request, struct buffer *body)
{
    buffer_truncate(body, 0);
    FILE *stream = buffer_open_stream(body), *gzip = gzip_open(stream);
    fwrite(request->bytes, 1, request->size, gzip);
    fclose(gzip);
    fclose(stream);
}

enum otlp_outcome otlp_client_send(struct otlp_client *client, const struct buffer *request,
                                   struct error *error)
{
    CURL *curl = client->curl;
    char problem[CURL_ERROR_SIZE] = "";
    compress_request(request, &client->body);
    buffer_truncate(&client->reply, 0);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)client->body.size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, client->body.bytes);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);

    // A status settles it, even if the rest of the reply is lost.
    if (status < 200 && result == CURLE_ABORTED_BY_CALLBACK) {
        error_format(error, "the collector does not answer");
        return OTLP_ABANDONED;
    }
    if (status < 200) {
        error_format(error, "%s", *problem ? problem : curl_easy_strerror(result));
        return OTLP_FAILED;
    }
    struct arena arena = {0};
    enum otlp_outcome outcome = status < 300 ? read_success(&client->reply, &arena, error)
                                             : read_failure(status, &client->reply, &arena, error);
    arena_fini(&arena);
    return outcome;
}

int64_t otlp_client_retry_after_ns(const struct otlp_client *client)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
    return CLAMP(seconds, 0, MAX_RETRY_AFTER_SECONDS) * SECOND;
}
