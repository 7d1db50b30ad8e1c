#include "native/demangle.h"

#include "common/text.h"

#include <setjmp.h>
#include <string.h>

#define MAX_EXPANDED_SIZE (16 * KIB)
#define MAX_NAME_SIZE 240
#define RUST_HASH_SIZE (sizeof "::h0123456789abcdef" - 1)

// Unlike __cxa_demangle() it allocates nothing, so it can be left halfway. A short symbol can stand
// for terabytes.
int gcc_demangle(const char *symbol, void (*write)(const char *, size_t, void *),
                 void *context) __asm__("__gcclibcxx_demangle_callback");

struct expansion {
    struct buffer *name;
    jmp_buf escape;
};

static void write_part(const char *part, size_t size, void *context)
{
    struct expansion *expansion = context;
    buffer_append(expansion->name, part, size);
    if (expansion->name->size > MAX_EXPANDED_SIZE)
        longjmp(expansion->escape, 1);
}

static bool expand(const char *symbol, struct buffer *name)
{
    struct expansion expansion = {.name = name};
    if (setjmp(expansion.escape))
        return true;
    return gcc_demangle(symbol, write_part, &expansion) == 0;
}

static void cut_parameters(struct buffer *name)
{
    const char *text = buffer_text(name), *at = strrchr(text, ')');
    if (!at || strpbrk(at, ":>"))
        return;
    for (int depth = 1; depth && at > text;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    if (at > text)
        buffer_truncate(name, at - text);
}

static void cut_rust_hash(struct buffer *name)
{
    const char *hash = buffer_text(name) + name->size - MIN(name->size, RUST_HASH_SIZE);
    if (text_starts_with(hash, "::h") && strspn(hash + 3, "0123456789abcdef") == 16)
        buffer_truncate(name, name->size - RUST_HASH_SIZE);
}

void demangle(char *symbol, struct buffer *name)
{
    static const char *const marks[] = {"@",           ".cold",      ".part.", ".isra.",
                                        ".constprop.", ".lto_priv.", ".llvm.", ".localalias"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char *mark = strstr(symbol, marks[i]);
        if (mark)
            *mark = 0;
    }
    buffer_truncate(name, 0);
    if (text_starts_with(symbol, "_Z") && expand(symbol, name)) {
        cut_parameters(name);
        cut_rust_hash(name);
    } else {
        buffer_truncate(name, 0);
        buffer_append_text(name, symbol);
    }
    if (name->size > MAX_NAME_SIZE) {
        buffer_truncate(name, MAX_NAME_SIZE);
        buffer_append_text(name, "...");
    }
    if (name->size)
        text_make_printable((char *)name->bytes);
}
