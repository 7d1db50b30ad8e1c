// A scanner that knows only what it must: where strings, comments, names and statements end.
//
// A literal stays if it is too short for a secret, is a key, is a sentence of plain words, or is a
// value that redact_value() keeps. None stays after a secret name in its statement, but keys.
#include "source/literals.h"

#include "common/redact.h"

#include <ctype.h>
#include <string.h>

#define MAX_HARMLESS_LENGTH 3
#define MAX_KEY_LENGTH 32
#define MIN_SENTENCE_SPACES 2
#define MAX_NESTING 16 // of f-strings; any deeper are masked as plain strings

struct scanner {
    const char *at;
    struct buffer *out;
    int brackets, nesting;
    bool follows_secret;
    bool follows_operand, is_in_subscript; // the last token is a name or such; is a `[` after one
};

struct quotes {
    char mark;
    size_t count;
};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || !isascii(c);
}

static void copy(struct scanner *scanner, size_t length)
{
    buffer_append(scanner->out, scanner->at, length);
    scanner->at += length;
}

static size_t count_of(char c, const char *text, size_t length)
{
    size_t count = 0;
    while (length--)
        count += *text++ == c;
    return count;
}

static bool is_closing(const char *at, struct quotes quotes)
{
    return at[0] == quotes.mark &&
           (quotes.count == 1 || (at[1] == quotes.mark && at[2] == quotes.mark));
}

// Up to the string's end, or in an f-string up to its next expression.
static size_t measure_text(const char *text, struct quotes quotes, bool is_formatted)
{
    const char *at = text;
    while (*at && !is_closing(at, quotes) && !(*at == '\n' && quotes.count == 1) &&
           !(is_formatted && at[0] == '{' && at[1] != '{')) {
        bool is_pair = at[0] == '\\' ? at[1] && at[1] != '{' : is_formatted && at[0] == '{';
        at += 1 + is_pair;
    }
    return at - text;
}

// As in row["price"] or {"price": 1}.
static bool is_key(const struct scanner *scanner, size_t length, struct quotes quotes)
{
    const char *text = scanner->at, *after = text + length;
    if (!is_closing(after, quotes))
        return false;
    after += quotes.count + strspn(after + quotes.count, " ");
    size_t plain = 0;
    while (plain < length && (isalpha((unsigned char)text[plain]) || strchr("_-", text[plain])))
        plain++;
    const char *before = text - quotes.count - 1;
    while (scanner->brackets && isspace((unsigned char)*before))
        before--;
    return plain == length && length <= MAX_KEY_LENGTH &&
           (scanner->is_in_subscript ? *after == ']'
                                     : *after == ':' && scanner->brackets && strchr("{,", *before));
}

static void scan_text(struct scanner *scanner, size_t length, bool is_a_key)
{
    const char *text = scanner->at;
    size_t start = scanner->out->size, lines = count_of('\n', text, length);
    bool is_special =
        length > 4 && strncmp(text, "__", 2) == 0 && strncmp(text + length - 2, "__", 2) == 0;
    if (!length || is_a_key ||
        (!scanner->follows_secret && (length <= MAX_HARMLESS_LENGTH || is_special)))
        buffer_append(scanner->out, text, length);
    else if (scanner->follows_secret)
        buffer_append_text(scanner->out, REDACTED);
    else if (count_of(' ', text, length) >= MIN_SENTENCE_SPACES)
        redact_prose(text, length, scanner->out);
    else
        redact_value(text, length, scanner->out);
    lines -= count_of('\n', buffer_text(scanner->out) + start, scanner->out->size - start);
    memset(buffer_extend(scanner->out, lines), '\n', lines);
    scanner->follows_secret |= length <= MAX_KEY_LENGTH && redact_is_secret_name(text, length);
    scanner->at += length;
}

static void scan_token(struct scanner *scanner);

// From an f-string's brace to its partner, or to the format that precedes that.
static void scan_expression(struct scanner *scanner) // NOLINT(misc-no-recursion): see MAX_NESTING
{
    int outside = scanner->brackets;
    scanner->nesting++;
    do
        scan_token(scanner);
    while (*scanner->at && scanner->brackets > outside &&
           !(scanner->brackets == outside + 1 && *scanner->at == ':'));
    if (scanner->brackets > outside) {
        copy(scanner, strcspn(scanner->at, "{}\"'\n"));
        copy(scanner, *scanner->at == '}');
    }
    scanner->brackets = outside;
    scanner->nesting--;
}

static void scan_string(struct scanner *scanner, bool is_formatted) // NOLINT(misc-no-recursion)
{
    struct quotes quotes = {*scanner->at, 3};
    quotes.count = is_closing(scanner->at, quotes) ? 3 : 1;
    is_formatted &= scanner->nesting < MAX_NESTING;
    copy(scanner, quotes.count);
    size_t length = measure_text(scanner->at, quotes, is_formatted);
    scan_text(scanner, length, is_key(scanner, length, quotes));
    while (*scanner->at == '{') {
        scan_expression(scanner);
        scan_text(scanner, measure_text(scanner->at, quotes, true), false);
    }
    copy(scanner, is_closing(scanner->at, quotes) ? quotes.count : 0);
}

static void scan_name(struct scanner *scanner) // NOLINT(misc-no-recursion)
{
    const char *name = scanner->at;
    size_t length = 0;
    while (is_in_name(name[length]))
        length++;
    copy(scanner, length);
    if ((*scanner->at == '"' || *scanner->at == '\'') && strspn(name, "rRbBuUfFtT") == length)
        scan_string(scanner, strcspn(name, "fFtT") < length);
    else if (length != strlen("pass") || strncmp(name, "pass", length) != 0) // the keyword
        scanner->follows_secret |= redact_is_secret_name(name, length);
}

static void scan_comment(struct scanner *scanner)
{
    copy(scanner, 1);
    size_t length = strcspn(scanner->at, "\n");
    if (scanner->follows_secret)
        buffer_append_text(scanner->out, " " REDACTED);
    else
        redact_prose(scanner->at, length, scanner->out);
    scanner->at += length;
}

static void scan_token(struct scanner *scanner) // NOLINT(misc-no-recursion)
{
    char c = *scanner->at;
    if (c == '"' || c == '\'') {
        scan_string(scanner, false);
    } else if (is_in_name(c)) {
        scan_name(scanner);
    } else if (c == '#') {
        scan_comment(scanner);
    } else {
        scanner->brackets += strchr("([{", c) ? 1 : scanner->brackets && strchr(")]}", c) ? -1 : 0;
        scanner->follows_secret &= c != '\n' || scanner->brackets;
        copy(scanner, c == '\\' && scanner->at[1] == '\n' ? 2 : 1);
    }
    scanner->is_in_subscript = c == '[' && scanner->follows_operand;
    scanner->follows_operand = is_in_name(c) || c == ')' || c == ']';
}

void literals_mask(const char *source, struct buffer *masked)
{
    struct buffer text = {0};
    for (size_t length; *source; source += length + (source[length] != 0)) {
        length = strcspn(source, "\r");
        buffer_append(&text, source, length);
        buffer_append_text(&text, source[length] && source[length + 1] != '\n' ? "\n" : "");
    }
    for (struct scanner scanner = {buffer_text(&text), .out = masked}; *scanner.at;)
        scan_token(&scanner);
    buffer_fini(&text);
}
