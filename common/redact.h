// Keeps credentials on the node. Each function appends its text with *** for what could be one.
//
// Names must stay readable, so of them only what looks like a credential is masked. Of values,
// which may be anything, only what is plainly harmless is kept.
#pragma once

#include "common/buffer.h"

#define REDACTED "***"

// Such as "db_password" or "authToken", and not "max_tokens" or "tokenizer".
bool redact_is_secret_name(const char *name, size_t length);

// For task keys, titles, labels and messages. It masks the value after a secret name, the user of a
// URL or of user:password@host, and what looks like a generated token.
void redact_name(const char *name, struct buffer *kept);
// The same, but all of it if its key is a secret name.
void redact_setting(const char *key, const char *value, struct buffer *kept);

// For arguments and string literals. It keeps short numbers, switches, addresses, paths, the names
// of files, and such parts of a URL.
void redact_value(const char *value, size_t length, struct buffer *kept);
// For comments and sentences. It keeps plain words and such values, and line breaks, but nothing
// after a secret name on its line.
void redact_prose(const char *text, size_t length, struct buffer *kept);
