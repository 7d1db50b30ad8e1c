#include "diagnosis/places.h"

#include "common/text.h"

void places_init(struct places *places, struct dictionary *dictionary)
{
    *places = (struct places){dictionary, .gists.dictionary = dictionary};
}

void places_fini(struct places *places)
{
    gists_fini(&places->gists);
    intern_fini(&places->keys);
    array_fini(&places->by_stack);
}

static struct frame leaf_of(const struct dictionary *dictionary, uint32_t stack)
{
    return stack ? dictionary_frame(dictionary, dictionary_stack(dictionary, stack).frame)
                 : (struct frame){0};
}

static uint32_t without_markers(const struct dictionary *dictionary, uint32_t stack)
{
    while (leaf_of(dictionary, stack).file == EMPTY_STRING && stack &&
           dictionary_stack(dictionary, stack).parent)
        stack = dictionary_stack(dictionary, stack).parent;
    return stack;
}

static struct place describe(struct places *places, uint32_t stack)
{
    struct dictionary *dictionary = places->dictionary;
    struct gist gist = gists_find(&places->gists, stack);
    struct place place = {.activity = gist.activity, .is_own = gist.own != EMPTY_STACK};
    struct frame frame =
        leaf_of(dictionary, place.is_own ? gist.own : without_markers(dictionary, stack));
    frame.line = place.is_own || frame.line == NATIVE_LINE ? frame.line : 0;
    place.frame = dictionary_add_frame(dictionary, frame);
    if (gist.callee) {
        struct frame callee = leaf_of(dictionary, gist.callee);
        place.callee = callee.function;
        // A subprocess need not be Python, and then its caller is all that we have.
        place.delegates =
            gists_find(&places->gists, gist.callee).origin == ORIGIN_PLUMBING &&
            !text_ends_with(dictionary_string(dictionary, callee.file), "/subprocess.py");
    }
    return place;
}

uint32_t places_find(struct places *places, uint32_t stack)
{
    array_extend_to(&places->by_stack, stack);
    if (!places->by_stack.items[stack]) {
        struct place place = describe(places, stack);
        places->by_stack.items[stack] = 1 + intern_add(&places->keys, &place, sizeof place);
    }
    return places->by_stack.items[stack] - 1;
}

struct place places_get(const struct places *places, uint32_t id)
{
    return *(const struct place *)intern_key(&places->keys, id);
}
