#include "native/libraries.h"

#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"
#include "os/procfs.h"

#define CHECK_INTERVAL_NS SECOND
#define SUSPECT_INTERVAL_NS (5 * MILLISECOND)
#define LISTING_INTERVAL_NS (10 * SECOND) // one library can take the place of another of its size

void libraries_init(struct libraries *libraries, pid_t pid, struct memory *memory)
{
    *libraries = (struct libraries){.pid = pid, .memory = memory};
}

static void destroy_library(struct library *library)
{
    if (library)
        free(library->path);
    free(library);
}

void libraries_fini(struct libraries *libraries)
{
    array_each(library, &libraries->list)
        destroy_library(*library);
    array_fini(&libraries->list);
}

static struct library *adopt(struct map *known, const struct mapped_code *code)
{
    struct library *library = map_get_pointer(known, code->start);
    if (library && library->inode == code->inode && library->header == code->header) {
        map_remove(known, code->start);
    } else {
        library = NEW(struct library);
        *library = (struct library){code->start, .header = code->header,
                                    .path = text_duplicate(code->path), .inode = code->inode};
    }
    library->end = code->end;
    return library;
}

static bool list_anew(struct libraries *libraries)
{
    struct maps maps;
    struct map known = {0};
    if (maps_read(libraries->pid, &maps) && maps.code.count) {
        array_each(library, &libraries->list)
            map_put_pointer(&known, (*library)->start, *library);
        libraries->list.count = 0;
        array_each(code, &maps.code)
            array_push(&libraries->list, adopt(&known, code));
    }
    bool has_lost = known.count;
    for (size_t i = 0; i < known.capacity; i++)
        if (known.entries[i].value)
            destroy_library(map_get_pointer(&known, known.entries[i].key));
    map_fini(&known);
    maps_fini(&maps);
    return has_lost;
}

bool libraries_refresh(struct libraries *libraries, int64_t now_ns, bool is_suspect)
{
    if (now_ns - libraries->checked_ns < (is_suspect ? SUSPECT_INTERVAL_NS : CHECK_INTERVAL_NS))
        return false;
    libraries->checked_ns = now_ns;
    // The list takes milliseconds to read, and this number microseconds.
    int64_t code_kib = procfs_status_first(libraries->pid, "VmLib:");
    if (code_kib == libraries->code_kib && libraries->listed_ns &&
        now_ns - libraries->listed_ns < LISTING_INTERVAL_NS)
        return false;
    libraries->code_kib = code_kib;
    libraries->listed_ns = now_ns;
    return list_anew(libraries);
}

static int by_address(const void *key, const void *item)
{
    remote_address address = *(const remote_address *)key;
    const struct library *library = *(struct library *const *)item;
    return (address >= library->end) - (address < library->start);
}

const struct library *libraries_find(struct libraries *libraries, remote_address address)
{
    struct library **found = libraries->list.count
                                 ? bsearch(&address, libraries->list.items, libraries->list.count,
                                           sizeof *found, by_address)
                                 : NULL;
    struct library *library = found ? *found : NULL;
    if (library && !library->is_examined) {
        uint8_t start[IDENTITY_SIZE];
        library->is_examined = true;
        if (library->header &&
            elf_image_open(libraries->memory, library->header, &library->image) &&
            memory_read(libraries->memory, library->header, sizeof start, start))
            library->identity = hash_bytes(0, start, sizeof start);
    }
    return library;
}
