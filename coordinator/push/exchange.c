#include "push/exchange.h"

#include "common/authorities.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRIES 5
#define NEARBY_TRIES 2
#define FIRST_PAUSE_MS 250
#define CONNECT_MS 10000L
#define NEARBY_MS 1000L
#define STALL_SECONDS 60L
#define MAX_REPLY_SIZE MIB

const char *environment_text(const char *name, struct arena *arena)
{
    const char *value = getenv(name), *text = value ? text_trim(arena_text(arena, value)) : "";
    return *text ? text : NULL;
}

bool fits_in_header(const char *text)
{
    return !text || !strpbrk(text, "\r\n");
}

void exchange_init(struct exchange *exchange, struct upload_progress *progress)
{
    *exchange = (struct exchange){curl_easy_init(), authorities_find(), .progress = progress};
    if (!exchange->curl)
        abort(); // out of memory
}

void exchange_fini(struct exchange *exchange)
{
    curl_easy_cleanup(exchange->curl);
    buffer_fini(&exchange->headers);
    buffer_fini(&exchange->body);
}

static size_t keep(char *bytes, size_t one, size_t size, void *context)
{
    struct buffer *buffer = context;
    buffer_append(buffer, bytes, one * size);
    return buffer->size > MAX_REPLY_SIZE ? 0 : size;
}

struct transfer {
    struct upload_progress *progress;
    int64_t earlier_bytes;
};

static int note_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send;
    const struct transfer *transfer = context;
    transfer->progress->done_bytes = transfer->earlier_bytes + sent;
    return transfer->progress->is_cancelled;
}

static void describe_request(CURL *curl, const struct request *request, const char *authorities)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "profcoord/" PROFCOORD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, request->is_nearby ? NEARBY_MS : CONNECT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request->is_nearby ? 2 * NEARBY_MS : 0);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    if (request->is_nearby)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
    if (request->signature) {
        curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, request->signature);
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
    }
}

static CURLcode try_once(struct exchange *exchange, const struct request *request,
                         struct transfer *transfer, char problem[CURL_ERROR_SIZE])
{
    CURL *curl = exchange->curl;
    struct curl_slist *headers = NULL;
    for (const char *const *header = request->headers; *header; header++)
        headers = curl_slist_append(headers, *header);
    buffer_truncate(&exchange->headers, 0);
    buffer_truncate(&exchange->body, 0);
    describe_request(curl, request, exchange->authorities);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, keep);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange->body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, note_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!request->counts);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    return result;
}

static bool find_between(const struct buffer *text, const char *start, const char *ends,
                         struct buffer *value)
{
    const char *found = strcasestr(buffer_text(text), start);
    buffer_truncate(value, 0);
    if (found) {
        found += strlen(start);
        found += strspn(found, " ");
        buffer_append(value, found, strcspn(found, ends));
    }
    return value->size;
}

bool exchange_header(const struct exchange *exchange, const char *name, struct buffer *value)
{
    char start[64];
    snprintf(start, sizeof start, "\n%s:", name);
    return find_between(&exchange->headers, start, "\r\n", value);
}

bool exchange_element(const struct exchange *exchange, const char *name, struct buffer *value)
{
    char start[64];
    snprintf(start, sizeof start, "<%s>", name);
    return find_between(&exchange->body, start, "<", value);
}

// Returns whether another try may go better.
static bool explain_refusal(const struct exchange *exchange, struct error *error)
{
    struct buffer code = {0}, message = {0};
    exchange_element(exchange, "Code", &code);
    exchange_element(exchange, "Message", &message);
    error_format(error, "the server answers %ld%s%.50s%s%.150s", exchange->status,
                 code.size ? " " : "", buffer_text(&code), message.size ? ": " : "",
                 buffer_text(&message));
    text_make_printable(error->text);
    // S3 can fail after it has sent a status of success.
    bool may_pass = exchange->status >= 500 || exchange->status == 408 || exchange->status == 429 ||
                    exchange->status == 200 || text_equal(buffer_text(&code), "RequestTimeout");
    buffer_fini(&code);
    buffer_fini(&message);
    return may_pass;
}

static bool is_lasting(CURLcode result)
{
    return result == CURLE_ABORTED_BY_CALLBACK || result == CURLE_PEER_FAILED_VERIFICATION ||
           result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT ||
           result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WRITE_ERROR;
}

bool exchange_perform(struct exchange *exchange, const struct request *request, struct error *error)
{
    struct transfer transfer = {exchange->progress,
                                request->counts ? exchange->progress->done_bytes : 0};
    for (int i = 0;; i++) {
        char problem[CURL_ERROR_SIZE] = "";
        CURLcode result = try_once(exchange, request, &transfer, problem);
        bool is_done = !result && exchange->status / 100 == 2 &&
                       !strstr(buffer_text(&exchange->body), "<Error>");
        if (request->counts)
            exchange->progress->done_bytes =
                transfer.earlier_bytes + (is_done ? (int64_t)request->size : 0);
        if (is_done)
            return true;
        if (exchange->progress && exchange->progress->is_cancelled)
            return FAIL(error, "it was interrupted");
        if (result)
            error_format(error, "%s", *problem ? problem : curl_easy_strerror(result));
        bool may_pass = result ? !is_lasting(result) : explain_refusal(exchange, error);
        if (!may_pass || i + 1 == (request->is_nearby ? NEARBY_TRIES : TRIES))
            return false;
        usleep((FIRST_PAUSE_MS << i) * 1000);
    }
}
