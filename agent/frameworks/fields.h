// Reads the fields of a rule's template from a process. Only the named fields are read, and only
// plain values become text.
#pragma once

#include "cpython/frame.h"
#include "frameworks/process_facts.h"

// What is costly to find, for one process. Zeroed is empty.
struct field_cache {
    struct map locals; // by code and name, the local's number plus 2, so that -1 is kept too
    struct map sets;   // by the start of a field and its step, where that last led
};

void field_cache_fini(struct field_cache *cache);

struct field_source {
    const struct python *python;   // or null
    struct global_search *globals; // MAX_GLOBALS of them

    // For a rule of a whole process.
    struct process_facts *facts;

    // For a rule of a function.
    const struct raw_frame *frame;
    const struct code *call; // or null
    struct field_cache *cache;
};

enum text_style {
    TEXT_OF_A_KEY,  // as Python's str()
    TEXT_OF_A_LABEL // a tuple is its items with '/' between, and a negative number is no value
};

// Appends the text. False, with nothing appended, if a field has no value or is None.
bool fields_render(const struct field_source *source, const struct name_template *parsed,
                   enum text_style style, struct buffer *text);
// The same for as long as the fields hold the same objects, which may be of any type. 0 if one has
// no value. It is cheaper than the text.
uint64_t fields_fingerprint(const struct field_source *source, const struct name_template *parsed);
// The first field's object, or 0.
remote_address fields_object(const struct field_source *source, const struct name_template *parsed);
