#include "link/token.h"

#include "common/file.h"
#include "common/text.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static enum token_search accept_text(char *text, const char *source, struct token *token,
                                     struct error *error)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    text = text_trim(text);
    size_t length = strlen(text);
    if (length < TOKEN_MIN_LENGTH || length > TOKEN_MAX_LENGTH || strpbrk(text, "\r\n")) {
        error_format(error, "the token in %s must be one line of %d to %d characters", source,
                     TOKEN_MIN_LENGTH, TOKEN_MAX_LENGTH);
        return TOKEN_INVALID;
    }
    memcpy(token->text, text, length + 1);
    return TOKEN_FOUND;
}

static const char *default_path(char path[PATH_MAX])
{
    const char *config = getenv("XDG_CONFIG_HOME");
    char home[PATH_MAX / 2] = "";
    if (config && *config)
        snprintf(path, PATH_MAX, "%s/profcoord/token", config);
    else if (uv_os_homedir(home, &(size_t){sizeof home}) == 0)
        snprintf(path, PATH_MAX, "%s/.config/profcoord/token", home);
    else
        snprintf(path, PATH_MAX, "/etc/profcoord/token");
    return path;
}

enum token_search token_find(const char *file, struct token *token, struct error *error)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    enum token_search result;
    const char *variable = file ? NULL : getenv("PROFCOORD_TOKEN");
    file = file ? file : default_path(path);

    if (variable && *variable) {
        buffer_append_text(&text, variable);
        result = accept_text((char *)text.bytes, "PROFCOORD_TOKEN", token, error);
    } else if (file_read(file, 64 * KIB, &text)) {
        buffer_append_text(&text, "\n");
        result = accept_text((char *)text.bytes, file, token, error);
    } else if (errno == ENOENT) {
        error_format(error,
                     "no token: run 'profctl token' on the coordinator's node, and put what it "
                     "prints in PROFCOORD_TOKEN or in %s",
                     file);
        result = TOKEN_ABSENT;
    } else {
        error_format(error, "cannot read the token from %s: %m", file);
        result = TOKEN_INVALID;
    }
    buffer_fini(&text);
    return result;
}

void token_generate(struct token *token)
{
    uint8_t random[24];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(token->text, sizeof token->text, random, sizeof random);
}

void token_derive_read_only(const struct token *token, struct token *read_only)
{
    static const char purpose[] = "profcoord read-only token";
    uint8_t digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state hmac;
    crypto_auth_hmacsha256_init(&hmac, (const uint8_t *)token->text, strlen(token->text));
    crypto_auth_hmacsha256_update(&hmac, (const uint8_t *)purpose, strlen(purpose));
    crypto_auth_hmacsha256_final(&hmac, digest);
    sodium_bin2hex(stpcpy(read_only->text, READ_ONLY_PREFIX), 2 * sizeof digest + 1, digest,
                   sizeof digest);
}

// Of two programs that do this at once, one wins and both read its token.
static bool create_file(const char *path, struct error *error)
{
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%.*s.", (int)(path_basename(path) - path), path);
    if (!folder_create(name, error))
        return false;

    struct token token;
    token_generate(&token);
    snprintf(name, sizeof name, "%s.XXXXXX", path);
    int fd = mkstemp(name);
    bool created = fd >= 0 && dprintf(fd, "%s\n", token.text) > 0 &&
                   (link(name, path) == 0 || errno == EEXIST);
    if (!created)
        error_format(error, "cannot create the token file %s: %m; set PROFCOORD_TOKEN", path);
    if (fd >= 0) {
        close(fd);
        unlink(name);
    }
    return created;
}

enum token_search token_find_or_create(const char *file, struct token *token, struct error *error)
{
    char path[PATH_MAX];
    enum token_search result = token_find(file, token, error);
    if (result == TOKEN_ABSENT && create_file(file ? file : default_path(path), error))
        result = token_find(file, token, error);
    return result;
}
