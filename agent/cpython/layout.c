#include "cpython/layout.h"

#include <stdio.h>

#define COOKIE "xdebugpy"
#define MAX_OFFSET (4 * MIB)
#define FINAL_RELEASE 0xf

// How every _Py_DebugOffsets starts.
enum {
    PUBLISHED_VERSION = 8,
    PUBLISHED_FREE_THREADED = 16,
    PUBLISHED_SIZE = 2048
};

#define FIELD(name) offsetof(struct layout, name)
static const struct layout layouts[] = {
#include LAYOUT_TABLE
};

struct version_text version_format(uint32_t version, bool is_free_threaded)
{
    static const char *const stages[16] = {[0xa] = "a", [0xb] = "b", [0xc] = "rc"};
    const char *stage = stages[version >> 4 & 0xf];
    struct version_text name;
    int length = snprintf(name.text, sizeof name.text, "%u.%u.%u", version >> 24,
                          version >> 16 & 0xff, version >> 8 & 0xff);
    if (stage)
        length +=
            snprintf(name.text + length, sizeof name.text - length, "%s%u", stage, version & 0xf);
    snprintf(name.text + length, sizeof name.text - length, "%s", is_free_threaded ? "t" : "");
    return name;
}

static struct view read_published(struct memory *memory, remote_address runtime,
                                  uint8_t copy[PUBLISHED_SIZE])
{
    bool present = memory_read(memory, runtime, PUBLISHED_SIZE, copy) &&
                   memcmp(copy, COOKIE, strlen(COOKIE)) == 0;
    return (struct view){copy, present ? PUBLISHED_SIZE : 0};
}

uint32_t layout_published_version(struct memory *memory, remote_address runtime)
{
    uint8_t copy[PUBLISHED_SIZE];
    return (uint32_t)view_word(read_published(memory, runtime, copy), PUBLISHED_VERSION);
}

// Some offsets move between patch releases.
static bool overlay(struct layout *layout, struct view published)
{
    for (const struct published_field *field = layout->published; field->theirs; field++) {
        uint64_t offset = view_word(published, field->theirs);
        if (!published.size || offset > MAX_OFFSET)
            return false;
        *(int32_t *)((char *)layout + field->ours) = (int32_t)offset;
    }
    return layout->thread_size + layout->thread_asyncio_task + 8 <= MAX_THREAD_SIZE &&
           layout->code_size <= MAX_CODE_SIZE && layout->frame_size > 0 &&
           layout->frame_size <= MAX_FRAME_SIZE;
}

bool layout_select(struct memory *memory, remote_address runtime, uint32_t version,
                   struct layout *layout, struct error *error)
{
    uint8_t copy[PUBLISHED_SIZE];
    struct view published = read_published(memory, runtime, copy);
    bool is_free_threaded = view_word(published, PUBLISHED_FREE_THREADED);
    struct version_text name = version_format(version, is_free_threaded);
    if ((version >> 4 & 0xf) != FINAL_RELEASE)
        return FAIL(error,
                    "Python %s is a pre-release, whose layout may differ; use a final release",
                    name.text);

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (version >> 16 != (0x300 | (uint32_t)layouts[i].minor_version) ||
            layouts[i].is_free_threaded != is_free_threaded)
            continue;
        *layout = layouts[i];
        return overlay(layout, published) ||
               FAIL(error, "Python %s has damaged debug offsets", name.text);
    }
    return FAIL(error, "Python %s is not supported; this agent reads CPython 3.%d to 3.%d",
                name.text, layouts[0].minor_version, layouts[COUNT_OF(layouts) - 1].minor_version);
}
