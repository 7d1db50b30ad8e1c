// Folded stacks: "root;...;leaf SAMPLES", or BYTES.
#include "export/fold.h"

#include <inttypes.h>

// The format has no escapes.
static const char *describe(const struct dictionary *dictionary, uint32_t frame,
                            struct arena *arena)
{
    struct buffer text = {0};
    dictionary_describe_frame(dictionary, frame, &text);
    for (size_t i = 0; i < text.size; i++)
        text.bytes[i] = text.bytes[i] == ';' ? ':' : MAX(text.bytes[i], ' ');
    const char *name = arena_text(arena, buffer_text(&text));
    buffer_fini(&text);
    return name;
}

bool export_raw(struct profile *profile, const struct export_options *options, FILE *stream,
                struct error *error)
{
    fold_list folds = {0};
    struct arena arena = {0};
    folds_collect(profile, options, &folds);
    const char **names = ARENA_NEW(&arena, const char *, intern_count(&profile->dictionary.frames));
    array_each(fold, &folds) {
        uint32_t frames[MAX_FOLD_DEPTH];
        size_t depth = fold->count ? fold_unwind(&profile->dictionary, fold, frames) : 0;
        for (size_t i = 0; i < depth; i++) {
            if (!names[frames[i]])
                names[frames[i]] = describe(&profile->dictionary, frames[i], &arena);
            fputs_unlocked(names[frames[i]], stream);
            putc_unlocked(i + 1 < depth ? ';' : ' ', stream);
        }
        if (depth)
            fprintf(stream, "%" PRId64 "\n", fold->count);
    }
    array_fini(&folds);
    arena_fini(&arena);
    return profile_check(profile, error);
}
