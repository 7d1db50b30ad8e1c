#include "ctl/link_check.h"

#include "common/text.h"

// Null if that is this machine.
static const char *find_other_host(const struct address *address)
{
    const char *host = address->host;
    bool is_here = address->port < 0 || !*host || text_equal(host, "localhost") ||
                   text_starts_with(host, "127.") || text_equal(host, "::1");
    return is_here ? NULL : host;
}

// What makes a command run on the coordinator's node.
static const char *reach(struct checkup *checkup, const struct address *address)
{
    const char *host = find_other_host(address);
    return host ? arena_format(&checkup->arena, "ssh -- %s ", checkup_quote(checkup, host)) : "";
}

static void cure_token(struct checkup *checkup, const struct address *address, const char *file)
{
    const char *way = find_other_host(address) ? reach(checkup, address) : "PROFCOORD_TOKEN= ";
    if (file)
        checkup_cure(checkup, "%sprofctl token | install -D -m 600 /dev/stdin %s", way,
                     checkup_quote(checkup, file));
    else
        checkup_cure(checkup, "export PROFCOORD_TOKEN=\"$(%sprofctl token)\"", way);
}

static void cure_link(struct checkup *checkup, const struct address *address, enum ending ending)
{
    const char *way = reach(checkup, address);
    if (ending == ENDING_UNKNOWN_HOST) {
        checkup_cure(checkup, "hostname -I    # on the coordinator's node; give that address");
    } else if (ending == ENDING_REFUSED && address->port == DEFAULT_PORT) {
        checkup_cure(checkup, "%sprofcoord", way);
    } else if (ending == ENDING_REFUSED || address->port < 0) {
        struct address listener = *address;
        listener.host[0] = *way ? 0 : listener.host[0];
        checkup_cure(checkup, "%sprofcoord --listen %s", way,
                     checkup_quote(checkup, address_display(&listener).text));
    } else if (ending == ENDING_UNREACHABLE && *way) {
        checkup_cure(checkup, "%ssudo iptables -I INPUT -p tcp --dport %d -j ACCEPT", way,
                     address->port);
    } else {
        checkup_cure(checkup, "%sss -ltnp sport = :%d    # shows what listens there", way,
                     address->port);
    }
}

bool link_check(struct checkup *checkup, struct remote *remote, const struct endpoint *endpoint,
                const char *token_file, bool is_expected)
{
    const struct address *address = &endpoint->address;
    struct token token;
    struct error token_error, error;
    enum ending ending;
    enum token_search search = token_find(token_file, &token, &token_error);
    if (search != TOKEN_FOUND)
        token_generate(&token); // The way there can still be tried.
    bool is_connected = remote_connect(remote, endpoint, &token, &ending, &error);

    if (is_connected || ending == ENDING_WRONG_TOKEN) {
        checkup_add(checkup, "coordinator", CHECK_OK, "answers at %s",
                    address_display(address).text);
        is_expected = true;
    } else if (!is_expected && ending == ENDING_REFUSED) {
        checkup_add(checkup, "coordinator", CHECK_WARNING,
                    "none runs here, and 'profctl record' needs none; name one with --coordinator, "
                    "or start one");
        cure_link(checkup, address, ending);
    } else {
        checkup_add(checkup, "coordinator", CHECK_FAILED, "%s", error.text);
        cure_link(checkup, address, ending);
    }

    if (search == TOKEN_ABSENT && !is_expected) {
        checkup_add(checkup, "token", CHECK_OK, "there is none yet; profcoord makes one");
    } else if (search != TOKEN_FOUND || (!is_connected && ending == ENDING_WRONG_TOKEN)) {
        checkup_add(checkup, "token", CHECK_FAILED, "%s",
                    search == TOKEN_FOUND ? error.text : token_error.text);
        cure_token(checkup, address, token_file);
    } else if (text_starts_with(token.text, READ_ONLY_PREFIX)) {
        checkup_add(checkup, "token", CHECK_WARNING,
                    "it is read-only, so an agent cannot join with it");
        cure_token(checkup, address, token_file);
    } else {
        checkup_add(checkup, "token", CHECK_OK, "%s",
                    is_connected ? "the coordinator takes it" : "it is well formed, and untried");
    }
    return is_connected;
}
