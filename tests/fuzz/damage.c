#include "damage.h"

#include <errno.h>

#define MAX_WORDS_PER_READ 64 // so that one large copy does not draw all the damage

static const uint8_t *find_page(struct damaged_memory *memory, remote_address start)
{
    uint8_t *page = map_get_pointer(&memory->pages, start);
    if (page)
        return page;
    page = allocate(PAGE_BYTES, 1);
    if (!memory_read(memory->process, start, PAGE_BYTES, page)) {
        free(page);
        return NULL;
    }
    map_put_pointer(&memory->pages, start, page);
    return page;
}

static bool copy_region(struct damaged_memory *memory, const struct region *region)
{
    for (size_t done = 0, size; done < region->size; done += size) {
        size_t offset = (region->address + done) % PAGE_BYTES;
        const uint8_t *page = find_page(memory, region->address + done - offset);
        if (!page)
            return false;
        size = MIN(PAGE_BYTES - offset, region->size - done);
        memcpy((uint8_t *)region->copy + done, page + offset, size);
    }
    for (size_t i = 0; memory->is_clean && i < MIN(region->size / 8, MAX_WORDS_PER_READ); i++)
        array_push(&memory->words,
                   region->address + random_below(&memory->random, region->size / 8) * 8);
    for (const struct damage *it = memory->damage; it < memory->damage + memory->damage_count; it++)
        if (region->size >= 8 && it->address - region->address <= region->size - 8 &&
            (!it->flickers || random_below(&memory->random, 2)))
            memcpy((uint8_t *)region->copy + (it->address - region->address), &it->word, 8);
    return true;
}

static size_t gather(struct memory *memory, const struct region *regions, size_t count)
{
    size_t done = 0;
    while (done < count && copy_region((struct damaged_memory *)memory, &regions[done]))
        done++;
    errno = EFAULT;
    return done;
}

void damaged_memory_choose(struct damaged_memory *memory, size_t most)
{
    struct random *random = &memory->random;
    memory->is_clean = false;
    memory->damage_count = 1 + random_below(random, most);
    for (size_t i = 0; i < memory->damage_count; i++) {
        size_t index = random_below(random, memory->words.count);
        // What was read at about the same time makes cycles.
        remote_address address = memory->words.items[index];
        remote_address near =
            memory->words.items[(index + random_below(random, 256)) % memory->words.count];
        uint64_t word = random_damage(random, memory_word(memory->process, address),
                                      memory_word(memory->process, near));
        memory->damage[i] = (struct damage){address, word, random_below(random, 4) == 0};
    }
}

void damaged_memory_init(struct damaged_memory *memory, struct memory *process, uint64_t seed)
{
    *memory = (struct damaged_memory){{gather}, process, .random = {seed}, .is_clean = true};
}

void damaged_memory_fini(struct damaged_memory *memory)
{
    map_fini_freeing_values(&memory->pages);
    array_fini(&memory->words);
}
