#include "ray/dashboard.h"

#include "common/authorities.h"
#include "common/file.h"
#include "common/map.h"
#include "common/text.h"
#include "link/address.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>
#include <uv.h>

#define PAGE_SIZE 10000 // the most that Ray gives, the newest first
#define MAX_NAMES_SPLIT 4
#define MAX_REPLY_SIZE (256 * MIB)
#define TIMEOUT_S 90L
#define CONNECT_TIMEOUT_S 3L

bool dashboard_parse(const char *text, struct dashboard *dashboard, struct error *error)
{
    *dashboard = (struct dashboard){.is_trusted = true};
    int size = snprintf(dashboard->url, sizeof dashboard->url, "%s%s",
                        strstr(text, "://") ? "" : "http://", text);
    // What a browser shows ends in /#/overview.
    char *end = dashboard->url + strcspn(dashboard->url, "#?");
    while (end > dashboard->url && end[-1] == '/')
        end--;
    *end = 0;

    char *scheme = NULL, *host = NULL, *port = NULL;
    CURLU *url = curl_url();
    bool is_sound =
        size < (int)sizeof dashboard->url && !curl_url_set(url, CURLUPART_URL, dashboard->url, 0) &&
        !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) && text_starts_with(scheme, "http") &&
        !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
        !curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (is_sound)
        snprintf(dashboard->name, sizeof dashboard->name, "%s:%s", host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(url);
    return is_sound || FAIL(error, "--ray-dashboard must be host:port, an http(s) URL, or 'none'");
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return inet_pton(AF_INET, host, &address) == 1
               ? ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || !address.s_addr
               : text_equal(host, "localhost") || text_equal(host, "::1") || text_equal(host, "::");
}

static bool is_our_address(const char *host)
{
    uv_interface_address_t *interfaces = NULL;
    int count = 0;
    bool is_ours = is_loopback(host);
    uv_interface_addresses(&interfaces, &count);
    for (int i = 0; i < count; i++) {
        char name[INET6_ADDRSTRLEN] = "";
        uv_ip_name((const struct sockaddr *)&interfaces[i].address, name, sizeof name);
        is_ours |= text_equal(name, host);
    }
    uv_free_interface_addresses(interfaces, count);
    return is_ours;
}

bool dashboard_learn(const char *text, bool is_from_this_machine, struct dashboard *dashboard)
{
    struct address address;
    struct error error;
    if (strpbrk(text, "/@?#") || !address_parse(text, &address, &error) ||
        (is_loopback(address.host) && !is_from_this_machine) ||
        !dashboard_parse(text, dashboard, &error))
        return false;
    dashboard->is_learned = true;
    dashboard->is_trusted = is_our_address(address.host);
    return true;
}

// Where Ray itself looks.
static void find_token(struct buffer *token)
{
    const char *given = getenv("RAY_AUTH_TOKEN"), *file = getenv("RAY_AUTH_TOKEN_PATH"),
               *home = getenv("HOME");
    char usual[PATH_MAX];
    snprintf(usual, sizeof usual, "%s/.ray/auth_token", home ? home : "");
    if (given && *given)
        buffer_append_text(token, given);
    else if (!file_read(file && *file ? file : usual, 16 * KIB, token))
        buffer_truncate(token, 0);
}

struct request {
    const struct dashboard *dashboard;
    CURL *curl;
    struct buffer body;
    int64_t since_real_ns;
    struct harvest *harvest;
    char job_filter[80];
    int64_t total; // of that job
};

static size_t keep_bytes(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct buffer *body = context;
    if (body->size + size > MAX_REPLY_SIZE)
        return 0;
    buffer_append(body, bytes, size);
    return size;
}

static int check_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return *(atomic_bool *)context;
}

static void configure(struct request *request, atomic_bool *is_cancelled)
{
    CURL *curl = request->curl;
    const char *authorities = authorities_find();
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request->body);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, is_cancelled);
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    if (request->dashboard->is_learned || strstr(request->dashboard->name, "localhost:") ||
        text_starts_with(request->dashboard->name, "127."))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");

    struct buffer file = {0};
    if (request->dashboard->is_trusted)
        find_token(&file);
    if (file.size) {
        char *token = text_trim((char *)file.bytes);
        text_make_printable(token);
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    buffer_fini(&file);
}

static bool download(struct request *request, const char *filters, struct error *error)
{
    struct buffer url = {0};
    buffer_format(&url, "%s/api/v0/tasks?detail=1&limit=%d&timeout=%ld%s%s",
                  request->dashboard->url, PAGE_SIZE, TIMEOUT_S, request->job_filter, filters);
    curl_easy_setopt(request->curl, CURLOPT_URL, buffer_text(&url));
    buffer_fini(&url);
    buffer_truncate(&request->body, 0);
    long status = 0;
    CURLcode code = curl_easy_perform(request->curl);
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_WRITE_ERROR)
        return FAIL(error, "its answer is over %zu MiB", MAX_REPLY_SIZE / MIB);
    if (code != CURLE_OK)
        return FAIL(error, "%s", curl_easy_strerror(code));
    if (status == 401 || status == 403)
        return FAIL(error, "it wants the cluster's token; start profcoord with RAY_AUTH_TOKEN%s",
                    request->dashboard->is_trusted ? "" : " and --ray-dashboard");
    return status == 200 || FAIL(error, "it answers with status %ld", status);
}

// `*is_whole` if Ray left out nothing that matters.
static bool read_page(struct request *request, const char *filters, bool *is_whole,
                      struct error *error)
{
    struct harvest *harvest = request->harvest;
    size_t first = harvest->tasks.count;
    int64_t total;
    if (!download(request, filters, error) ||
        !ray_reply_parse(&request->body, &harvest->texts, &harvest->tasks, &total, error))
        return false;
    request->total = MAX(request->total, total);
    size_t count = harvest->tasks.count - first;
    // With filters, the total also counts what workers dropped of other names.
    *is_whole = *filters ? count < PAGE_SIZE : total <= (int64_t)count;
    for (const struct ray_task *task = harvest->tasks.items + first;
         count == PAGE_SIZE && task < harvest->tasks.items + harvest->tasks.count; task++)
        *is_whole |= task->submitted_ns && task->submitted_ns < request->since_real_ns;
    return true;
}

static const char *commonest_name(const struct ray_task *tasks, size_t count, size_t *most)
{
    struct map counts = {0};
    const char *name = "";
    *most = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = hash_bytes(0, tasks[i].name, strlen(tasks[i].name)),
                 seen = map_get(&counts, key) + 1;
        map_put(&counts, key, seen);
        if (seen > *most) {
            *most = seen;
            name = tasks[i].name;
        }
    }
    map_fini(&counts);
    return name;
}

static void add_filter(const struct request *request, const char *predicate, const char *name,
                       struct buffer *filters)
{
    char *escaped = curl_easy_escape(request->curl, name, 0);
    buffer_format(filters, "&filter_keys=name&filter_predicates=%s&filter_values=%s", predicate,
                  escaped);
    curl_free(escaped);
}

// Ray has no paging, but it filters by name before it cuts. So a full page is followed by one of
// its commonest name, and one of all others.
static bool read_pages(struct request *request, struct error *error)
{
    struct harvest *harvest = request->harvest;
    struct buffer others = {0}, only = {0};
    bool is_read = true, is_whole = false;
    for (int names = 0; is_read && names <= MAX_NAMES_SPLIT; names++) {
        size_t first = harvest->tasks.count, most;
        is_read = read_page(request, buffer_text(&others), &is_whole, error);
        harvest->has_gap |= !is_whole;
        if (!is_read || is_whole || harvest->tasks.count - first < PAGE_SIZE)
            break;
        const char *name = commonest_name(harvest->tasks.items + first, PAGE_SIZE, &most);
        buffer_truncate(&only, 0);
        add_filter(request, "%3D", name, &only);
        add_filter(request, "!%3D", name, &others);
        if (most < PAGE_SIZE)
            is_read = read_page(request, buffer_text(&only), &is_whole, error);
    }
    buffer_fini(&others);
    buffer_fini(&only);
    harvest->total += request->total;
    request->total = 0;
    return is_read;
}

bool dashboard_read(const struct dashboard *dashboard, const struct ray_jobs *jobs,
                    int64_t since_real_ns, atomic_bool *is_cancelled, struct harvest *harvest,
                    struct error *error)
{
    *harvest = (struct harvest){0};
    struct request request = {dashboard, curl_easy_init(), .since_real_ns = since_real_ns,
                              .harvest = harvest};
    if (!request.curl)
        return FAIL(error, "libcurl cannot start");
    configure(&request, is_cancelled);
    bool is_read = jobs->count || read_pages(&request, error);
    for (size_t i = 0; is_read && i < jobs->count; i++) {
        snprintf(request.job_filter, sizeof request.job_filter,
                 "&filter_keys=job_id&filter_predicates=%%3D&filter_values=%08x", jobs->ids[i]);
        is_read = jobs->ids[i] == NIL_RAY_JOB || read_pages(&request, error);
    }
    curl_easy_cleanup(request.curl);
    buffer_fini(&request.body);
    return is_read;
}

void harvest_fini(struct harvest *harvest)
{
    array_fini(&harvest->tasks);
    arena_fini(&harvest->texts);
}
