#include "common/redact.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define CASE_BIT 0x20
#define MIN_TOKEN_LENGTH 16
#define MIN_RANDOM_LENGTH 20
#define MAX_NUMBER_LENGTH 8
#define MAX_VALUE_LENGTH 512

// A name is secret if one of its words ends with one of these.
static const char *const secret_endings[] = {
    "auth",        "authorization", "bearer",   "cookie",    "cookies", "credential",
    "credentials", "creds",         "key",      "login",     "pass",    "passphrase",
    "passwd",      "password",      "passcode", "pwd",       "pw",      "secret",
    "secrets",     "sessionid",     "sig",      "signature", "token",
};
// How some services' tokens start.
static const char *const token_starts[] = {"AKIA",        "ASIA",   "eyJ", "ghp_", "gho_", "ghs_",
                                           "github_pat_", "glpat-", "hf_", "sk-",  "xox"};
static const char *const switches[] = {"true", "false", "yes",  "no",   "on",
                                       "off",  "none",  "null", "auto", "localhost"};
static const char *const file_suffixes[] = {
    ".py",   ".ipynb", ".sh",  ".yaml", ".yml",  ".json",    ".jsonl", ".toml", ".ini", ".cfg",
    ".conf", ".txt",   ".log", ".csv",  ".tsv",  ".parquet", ".npy",   ".npz",  ".h5",  ".nc",
    ".zarr", ".pkl",   ".pt",  ".pth",  ".ckpt", ".gz",      ".zip",   ".tar",  ".sql", ".html",
};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool has_only(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

bool redact_is_secret_name(const char *name, size_t length)
{
    for (size_t end = 1; end <= length; end++) {
        if (end < length && isalpha((unsigned char)name[end]) &&
            !(isupper((unsigned char)name[end]) && islower((unsigned char)name[end - 1])))
            continue;
#pragma GCC \
    unroll 32 // so that the lengths are constants: this runs for every name of a source file
        for (size_t i = 0; i < COUNT_OF(secret_endings); i++) {
            const char *ending = secret_endings[i];
            size_t size = strlen(ending);
            if (size <= end && (name[end - size] | CASE_BIT) == *ending &&
                strncasecmp(name + end - size, ending, size) == 0)
                return true;
        }
    }
    return false;
}

static int kind_of(char c)
{
    return islower((unsigned char)c)   ? 1
           : isupper((unsigned char)c) ? 2
           : isdigit((unsigned char)c) ? 4
                                       : 0;
}

// Generated text goes between digits and both cases at about three characters in five, and a name
// such as ResNet50Encoder at one in three. A hash, which many task keys hold, has only one case.
static bool is_random(const char *word, size_t length)
{
    size_t changes = 0;
    int kinds = 0;
    for (size_t i = 1; i < length; i++) {
        kinds |= kind_of(word[i]);
        changes +=
            kind_of(word[i]) && kind_of(word[i - 1]) && kind_of(word[i]) != kind_of(word[i - 1]);
    }
    return length >= MIN_RANDOM_LENGTH && kinds == (1 | 2 | 4) && changes * 20 >= length * 9;
}

// How much of the text's start is a token, if any is.
static size_t measure_token(const char *text)
{
    size_t length = strspn(text, LOWER UPPER DIGITS "_-.");
    for (size_t i = 0; length >= MIN_TOKEN_LENGTH && i < COUNT_OF(token_starts); i++)
        if (text_starts_with(text, token_starts[i]) && strcspn(text, DIGITS UPPER) < length)
            return length;
    // Not with dashes or dots, which join a function's name to a hash.
    length = strspn(text, LOWER UPPER DIGITS "+/");
    return is_random(text, MIN(length, MAX_VALUE_LENGTH)) ? length : 0;
}

// Where the value of the name that ends at `at` starts, or null if it has none.
static const char *find_value(const char *name, const char *at)
{
    const char *after = at + strspn(at, "\\\"' ");
    if (*after == '=' || (*after == ':' && after[1] != ':'))
        return after + 1 + strspn(after + 1, " ");
    bool is_flag = *name == '-', is_scheme = strncasecmp(name, "bearer ", strlen("bearer ")) == 0;
    if (!(is_flag || is_scheme) || *at != ' ')
        return NULL;
    at += strspn(at, " ");
    return !*at || text_starts_with(at, "--") ? NULL : at;
}

static const char *skip_value(const char *value)
{
    value += strspn(value, "\\");
    if (*value == '"' || *value == '\'') {
        const char *at = value + 1;
        while (*at && *at != *value)
            at += at[0] == '\\' && at[1] ? 2 : 1;
        return at + (*at != 0);
    }
    const char *end = value + strcspn(value, " \n&'\"");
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
static const char *step(const char *at, struct buffer *kept)
{
    const char *word_end = at, *secret = at, *secret_end = NULL;
    while (is_in_name(*word_end))
        word_end++;
    size_t token_length = measure_token(at);
    if (text_starts_with(word_end, "://"))
        secret_end = skip_url_user(secret = word_end + strlen("://"));
    else if (token_length)
        secret_end = at + token_length;
    else if (redact_is_secret_name(at, word_end - at) && (secret = find_value(at, word_end)))
        secret_end = skip_value(secret);
    else if (word_end > at && *word_end == ':' && word_end[1] != ':')
        secret_end = memrchr(secret = at, '@', strcspn(at, " \n\"'"));
    const char *kept_end = secret_end ? secret : MAX(word_end, at + 1);
    buffer_append(kept, at, kept_end - at);
    buffer_append_text(kept, secret_end ? REDACTED : "");
    return secret_end ? secret_end : kept_end;
}

void redact_name(const char *name, struct buffer *kept)
{
    while (*name)
        name = step(name, kept);
}

void redact_setting(const char *key, const char *value, struct buffer *kept)
{
    redact_name(redact_is_secret_name(key, strlen(key)) ? REDACTED : value, kept);
}

static bool is_number(const char *text)
{
    size_t length = strspn(text, DIGITS "+-._e");
    return strpbrk(text, DIGITS) && length && length <= MAX_NUMBER_LENGTH &&
           strlen(text + length) <= strlen("GiB") && has_only(text + length, "KMGTBikmgbsh%");
}

static bool is_address(const char *text)
{
    int length = 0;
    sscanf(text, "%*3[0-9].%*3[0-9].%*3[0-9].%*3[0-9]%n", &length);
    return length && (!text[length] || (text[length] == ':' && is_number(text + length + 1)));
}

// With no part that is long enough to be a token, as in a webhook's URL.
static bool is_plain_path(const char *path)
{
    for (const char *part = path; *part; part += strspn(part, "/._-=~*")) {
        size_t length = strspn(part, LOWER UPPER DIGITS);
        bool has_digits = strcspn(part, DIGITS) < length;
        if ((!length && !strchr("/._-=~*", *part)) || measure_token(part) ||
            (length >= MIN_TOKEN_LENGTH && has_digits))
            return false;
        part += length;
    }
    return true;
}

static bool is_harmless(const char *value)
{
    bool is_path = *value == '/' || text_starts_with(value, "./") ||
                   text_starts_with(value, "../") || text_starts_with(value, "~/");
    for (size_t i = 0; i < COUNT_OF(file_suffixes); i++)
        is_path |= text_ends_with(value, file_suffixes[i]);
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (strcasecmp(value, switches[i]) == 0)
            return true;
    return !*value || is_number(value) || is_address(value) ||
           (is_path && is_plain_path(value) && !strchr(value, '='));
}

// It cuts up `rest`, which follows the scheme.
static void redact_url(char *rest, struct buffer *kept)
{
    char *user_end = strrchr(rest, '@');
    if (user_end) {
        buffer_append_text(kept, REDACTED "@");
        rest = user_end + 1;
    }
    size_t host = strspn(rest, LOWER UPPER DIGITS ".-_"), path = strcspn(rest, "?#;");
    if (rest[host] == ':')
        host += 1 + strspn(rest + host + 1, DIGITS);
    bool has_query = rest[path];
    rest[path] = 0;
    if (rest[host] && rest[host] != '/')
        host = 0;
    buffer_append(kept, rest, host);
    buffer_append_text(kept, host && is_plain_path(rest + host) ? rest + host
                             : host                             ? "/" REDACTED
                                                                : REDACTED);
    buffer_append_text(kept, has_query ? "?" REDACTED : "");
}

void redact_value(const char *value, size_t length, struct buffer *kept)
{
    char copy[MAX_VALUE_LENGTH + 1] = REDACTED;
    if (length <= MAX_VALUE_LENGTH)
        snprintf(copy, sizeof copy, "%.*s", (int)length, value);
    size_t scheme = strspn(copy, LOWER DIGITS "+");
    if (scheme && text_starts_with(copy + scheme, "://") && !strpbrk(copy, " \n")) {
        buffer_append(kept, copy, scheme + strlen("://"));
        redact_url(copy + scheme + strlen("://"), kept);
    } else {
        buffer_append_text(kept, is_harmless(copy) ? copy : REDACTED);
    }
}

// Letters, of which only the first is a capital if any is small, within punctuation.
static bool is_plain_word(const char *word, size_t length)
{
    const char *end = word + length;
    while (word < end && strchr("#(*", *word))
        word++;
    while (end > word && strchr(".,:;?)*", end[-1]))
        end--;
    bool has_small = false, has_inner_capital = false;
    for (const char *at = word; at < end; at++) {
        if (isascii(*at) && !isalpha(*at) && !(strchr("-'", *at) && (at > word || length == 1)))
            return false;
        has_small |= kind_of(*at) == 1;
        has_inner_capital |= at > word && kind_of(*at) == 2;
    }
    return !(has_small && has_inner_capital) && end - word < MIN_RANDOM_LENGTH;
}

void redact_prose(const char *text, size_t length, struct buffer *kept)
{
    bool follows_secret = false, follows_option = false;
    for (const char *end = text + length, *word_end; text < end; text = word_end) {
        for (word_end = text; word_end < end && !isspace((unsigned char)*word_end);)
            word_end++;
        if (word_end == text) {
            follows_secret &= *text != '\n';
            buffer_append(kept, word_end++, 1);
            continue;
        }
        if (follows_secret || follows_option)
            buffer_append_text(kept, REDACTED);
        else if (is_plain_word(text, word_end - text))
            buffer_append(kept, text, word_end - text);
        else
            redact_value(text, word_end - text, kept);
        follows_secret |= redact_is_secret_name(text, word_end - text);
        follows_option = *text == '-' && word_end - text > 1;
    }
}
