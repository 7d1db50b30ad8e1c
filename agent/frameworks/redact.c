#include "frameworks/redact.h"

#include "common/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define MASK "***"
#define MIN_TOKEN_LENGTH 16

// A name is secret if one of its words ends with one of these. "max_tokens" and "tokenizer" are
// not.
static const char *const secret_endings[] = {
    "auth",       "authorization", "credential", "credentials", "key", "pass",
    "passphrase", "passwd",        "password",   "pwd",         "pw",  "secret",
    "secrets",    "sig",           "signature",  "token",
};
// How some services' tokens start.
static const char *const token_starts[] = {"AKIA",        "ASIA",   "eyJ", "ghp_", "gho_", "ghs_",
                                           "github_pat_", "glpat-", "hf_", "sk-",  "xox"};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool is_secret_name(const char *name, size_t length)
{
    for (size_t end = 1; end <= length; end++) {
        if (end < length && isalpha((unsigned char)name[end]) &&
            !(isupper((unsigned char)name[end]) && islower((unsigned char)name[end - 1])))
            continue;
        for (size_t i = 0; i < COUNT_OF(secret_endings); i++) {
            size_t size = strlen(secret_endings[i]);
            if (size <= end && strncasecmp(name + end - size, secret_endings[i], size) == 0)
                return true;
        }
    }
    return false;
}

static bool is_token(const char *word, size_t length)
{
    for (size_t i = 0; length >= MIN_TOKEN_LENGTH && i < COUNT_OF(token_starts); i++)
        if (text_starts_with(word, token_starts[i]) &&
            strcspn(word, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") < length)
            return true;
    return false;
}

// Where the value of the name that ends at `at` starts, or null if it has none.
static const char *find_value(const char *name, const char *at, const char *end)
{
    const char *after = at + strspn(at, "\\\"' ");
    if (*after == '=' || *after == ':')
        return after + 1 + strspn(after + 1, " ");
    bool is_flag = *name == '-', is_scheme = strncasecmp(name, "bearer ", strlen("bearer ")) == 0;
    if (!(is_flag || is_scheme) || (*at && *at != ' ') || at + 1 >= end)
        return NULL;
    at += 1 + strspn(at + 1, " ");
    return text_starts_with(at, "--") ? NULL : at;
}

// A value that fills its argument may hold anything. One inside a script or a URL ends sooner.
static const char *skip_value(const char *value, bool fills_argument)
{
    if (fills_argument)
        return value + strlen(value);
    value += strspn(value, "\\");
    if (*value == '"' || *value == '\'') {
        const char *at = value + 1;
        while (*at && *at != *value)
            at += at[0] == '\\' && at[1] ? 2 : 1;
        return at + (*at != 0);
    }
    const char *end = value + strcspn(value, " \n&");
    bool is_scheme = strncasecmp(value, "bearer ", strlen("bearer ")) == 0 ||
                     strncasecmp(value, "basic ", strlen("basic ")) == 0;
    return is_scheme ? end + 1 + strcspn(end + 1, " \n") : end;
}

// Passwords come with unescaped slashes and at signs, so the last at sign counts.
static const char *skip_url_user(const char *authority)
{
    size_t length = strcspn(authority, " \n\"'");
    bool has_password = strcspn(authority, ":") < strcspn(authority, "/");
    return memrchr(authority, '@', has_password ? length : MIN(length, strcspn(authority, "/")));
}

// Copies or masks what starts at `at`, and returns where to go on.
static const char *step(const char *first, const char *at, const char *end, struct buffer *command)
{
    const char *word_end = at, *secret = NULL, *secret_end = NULL;
    while (is_in_name(*word_end))
        word_end++;
    size_t length = word_end - at;
    if (text_starts_with(word_end, "://")) {
        secret_end = skip_url_user(secret = word_end + strlen("://"));
    } else if (is_token(at, length)) {
        secret = at;
        secret_end = word_end;
    } else if ((is_secret_name(at, length) || strncasecmp(at, "bearer ", strlen("bearer ")) == 0) &&
               (secret = find_value(at, word_end, end))) {
        secret_end = skip_value(secret, !secret[-1] || at == first || !at[-1]);
    }
    const char *kept_end = secret_end ? secret : MAX(word_end, at + 1);
    for (; at < kept_end; at++)
        buffer_append(command, *at ? at : " ", 1);
    buffer_append_text(command, secret_end ? MASK : "");
    return secret_end ? secret_end : kept_end;
}

void redact_command(const struct buffer *arguments, struct buffer *command)
{
    const char *first = buffer_text(arguments), *end = first + arguments->size;
    while (end > first && !end[-1])
        end--;
    for (const char *at = first; at < end && command->size < MAX_COMMAND_SIZE;)
        at = step(first, at, end, command);
}
