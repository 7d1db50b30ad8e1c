#include "os/elf_image.h"

#include <elf.h>

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 512
#define MAX_CHAIN 256

static const struct elf_symbol no_symbol;

static void read_dynamic(struct elf_image *image, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = MIN(segment->p_memsz / sizeof *entries, MAX_DYNAMIC_ENTRIES);
    if (!memory_read(image->memory, image->bias + segment->p_vaddr, count * sizeof *entries,
                     entries))
        return;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        // glibc relocates these in place; musl does not.
        remote_address address = entries[i].d_un.d_ptr;
        if (address < image->bias)
            address += image->bias;
        if (entries[i].d_tag == DT_SYMTAB)
            image->symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            image->strings = address;
        else if (entries[i].d_tag == DT_GNU_HASH)
            image->gnu_hash = address;
        else if (entries[i].d_tag == DT_HASH)
            image->sysv_hash = address;
    }
}

bool elf_image_open(struct memory *memory, remote_address header, struct elf_image *image)
{
    *image = (struct elf_image){.memory = memory};
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!memory_read(memory, header, sizeof file, &file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phnum > MAX_SEGMENTS ||
        !memory_read(memory, header + file.e_phoff, file.e_phnum * sizeof *segments, segments))
        return false;

    const Elf64_Phdr *end = segments + file.e_phnum, *first = segments;
    while (first < end && first->p_type != PT_LOAD)
        first++;
    if (first == end)
        return false;
    image->bias = header - (first->p_vaddr - first->p_offset);
    image->entry = image->bias + file.e_entry;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(image, segment);
        if (segment->p_type == PT_GNU_EH_FRAME)
            image->unwind_index = image->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            image->end = MAX(image->end, image->bias + segment->p_vaddr + segment->p_memsz);
        // Tools that edit libraries add writable segments, but none with a .bss.
        if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz) {
            image->data = image->bias + segment->p_vaddr;
            image->data_size = segment->p_memsz;
        }
    }
    return true;
}

static uint32_t read_u32(const struct elf_image *image, remote_address table, uint64_t index)
{
    uint32_t value;
    return memory_read(image->memory, table + index * 4, 4, &value) ? value : 0;
}

static struct elf_symbol match(const struct elf_image *image, uint64_t index, const char *name)
{
    Elf64_Sym symbol;
    char found[64];
    size_t size = strlen(name) + 1;
    bool matches = size <= sizeof found &&
                   memory_read(image->memory, image->symbols + index * sizeof symbol, sizeof symbol,
                               &symbol) &&
                   symbol.st_shndx != SHN_UNDEF &&
                   memory_read(image->memory, image->strings + symbol.st_name, size, found) &&
                   memcmp(found, name, size) == 0;
    return matches ? (struct elf_symbol){image->bias + symbol.st_value, symbol.st_size} : no_symbol;
}

static struct elf_symbol find_by_gnu_hash(const struct elf_image *image, const char *name)
{
    struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    } table;
    if (!memory_read(image->memory, image->gnu_hash, sizeof table, &table) || !table.buckets)
        return no_symbol;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;

    remote_address buckets = image->gnu_hash + sizeof table + (uint64_t)table.bloom_words * 8;
    uint64_t index = read_u32(image, buckets, hash % table.buckets);
    for (int step = 0; index && index >= table.first_symbol && step < MAX_CHAIN; step++, index++) {
        uint32_t link = read_u32(image, buckets, table.buckets + index - table.first_symbol);
        struct elf_symbol symbol = (link | 1) == (hash | 1) ? match(image, index, name) : no_symbol;
        if (symbol.address || link & 1) // the low bit ends a chain
            return symbol;
    }
    return no_symbol;
}

static struct elf_symbol find_by_sysv_hash(const struct elf_image *image, const char *name)
{
    uint32_t buckets = read_u32(image, image->sysv_hash, 0), hash = 0;
    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint64_t index = buckets ? read_u32(image, image->sysv_hash, 2 + (uint64_t)hash % buckets) : 0;
    for (int step = 0; index && step < MAX_CHAIN; step++) {
        struct elf_symbol symbol = match(image, index, name);
        if (symbol.address)
            return symbol;
        index = read_u32(image, image->sysv_hash, 2 + index + buckets);
    }
    return no_symbol;
}

struct elf_symbol elf_image_find_symbol(const struct elf_image *image, const char *name)
{
    if (image->gnu_hash)
        return find_by_gnu_hash(image, name);
    return image->sysv_hash ? find_by_sysv_hash(image, name) : no_symbol;
}

remote_address elf_image_find(const struct elf_image *image, const char *name)
{
    return elf_image_find_symbol(image, name).address;
}
