#include "link/address.h"

#include "common/parse.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"

static bool parse_host_and_port(char *text, struct address *address)
{
    char *host = text, *port = NULL, *colon = strchr(text, ':');
    if (*text == '[') {
        char *end = strchr(++host, ']');
        if (!end || (end[1] && end[1] != ':'))
            return false;
        port = end[1] ? end + 2 : NULL;
        *end = 0;
    } else if (colon && colon == strrchr(text, ':')) {
        *colon = 0;
        port = colon + 1;
    } else if (*text && !text[strspn(text, "0123456789")]) {
        port = text;
        host += strlen(text);
    }

    int64_t number = DEFAULT_PORT;
    if (port && (!parse_integer(text_trim(port), &number) || number < 0 || number > 65535))
        return false;
    host = text_trim(host);
    address->port = (int)number;
    snprintf(address->host, sizeof address->host, "%s", text_equal(host, "*") ? "" : host);
    return !address->host[strspn(address->host, HOST_CHARACTERS)];
}

static bool is_tcp(const struct address *address)
{
    static const char *const schemes[] = {"tcp", "tcp4", "tcp6", "tls+tcp", "tls+tcp4", "tls+tcp6"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (text_equal(address->scheme, schemes[i]))
            return true;
    return false;
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    *address = (struct address){.scheme = "tcp", .port = -1};
    const char *separator = strstr(text, "://");
    if (separator)
        snprintf(address->scheme, sizeof address->scheme, "%.*s", (int)(separator - text), text);
    for (char *c = address->scheme; *c; c++)
        *c = (char)tolower(*c);

    char rest[sizeof address->host];
    int length = snprintf(rest, sizeof rest, "%s", separator ? separator + 3 : text);
    bool valid = length < (int)sizeof rest && length > 0;
    if (valid && is_tcp(address)) {
        if (rest[length - 1] == '/')
            rest[length - 1] = 0;
        valid = parse_host_and_port(rest, address);
    } else {
        valid &= text_equal(address->scheme, "ipc") || text_equal(address->scheme, "abstract");
        memcpy(address->host, rest, sizeof rest);
    }
    return valid || FAIL(error,
                         "'%.100s' is not an address: use host, host:port, [::1]:port, or a "
                         "tcp://, tls+tcp://, ipc:// or abstract:// URL",
                         text);
}

static struct url format(const char *scheme, const char *host, int port)
{
    struct url url;
    bool bracketed = port >= 0 && strchr(host, ':');
    int length = snprintf(url.text, sizeof url.text, "%s%s%s%s%s", scheme, *scheme ? "://" : "",
                          bracketed ? "[" : "", host, bracketed ? "]" : "");
    if (port >= 0)
        snprintf(url.text + length, sizeof url.text - length, ":%d", port);
    return url;
}

struct url address_url(const struct address *address)
{
    // nng tries one address of a name, and which one "localhost" gives varies.
    bool is_local = !*address->host || strcasecmp(address->host, "localhost") == 0;
    return format(address->scheme,
                  is_local && text_ends_with(address->scheme, "tcp") ? "127.0.0.1" : address->host,
                  address->port);
}

struct url address_display(const struct address *address)
{
    return format(text_equal(address->scheme, "tcp") ? "" : address->scheme,
                  *address->host ? address->host : "*", address->port);
}
