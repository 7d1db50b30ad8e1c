// The secret that a coordinator shares with its agents and profctl. It comes from the file that the
// user names, else PROFCOORD_TOKEN, else the file "profcoord/token" in the user's config folder.
#pragma once

#include "common/base.h"

#define TOKEN_MIN_LENGTH 16
#define TOKEN_MAX_LENGTH 1024
#define READ_ONLY_PREFIX "read-only-"

struct token {
    char text[TOKEN_MAX_LENGTH + 1];
};

enum token_search {
    TOKEN_FOUND,
    TOKEN_ABSENT,
    TOKEN_INVALID
};

// `file` may be null. Unless found, `error` says what to do.
MUST_CHECK enum token_search token_find(const char *file, struct token *token, struct error *error);
// Generates the file if it is absent.
MUST_CHECK enum token_search token_find_or_create(const char *file, struct token *token,
                                                  struct error *error);
void token_generate(struct token *token);
// The token of those who may only look. It does not reveal the one that it comes from.
void token_derive_read_only(const struct token *token, struct token *read_only);

#define TOKEN_FILE_OPTION(path)                                                                \
    {                                                                                          \
        "token-file", .value_name = "FILE", .help = "read the token from FILE", .text = (path) \
    }
