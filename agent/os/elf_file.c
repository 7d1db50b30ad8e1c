#include "os/elf_file.h"

#include "common/text.h"

#include <gelf.h>
#include <stdio.h>

#define MAX_SECTIONS 1024
#define MAX_SYMBOL_TABLE_SIZE (128 * MIB)
#define MAX_NOTE_SIZE 256

// Read, not mapped: a file cut short under a mapping would kill us with SIGBUS.
static Elf *begin(int fd)
{
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names, count;
    if (!elf || elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (size_t i = 1; i < MIN(count, MAX_SECTIONS); i++) {
        Elf_Scn *section = elf_getscn(elf, i);
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && text_equal(found, name))
            return section;
    }
    return NULL;
}

uint64_t elf_file_find_section(int fd, const char *name)
{
    Elf *elf = begin(fd);
    GElf_Shdr header;
    uint64_t address = find_section(elf, name, &header) ? header.sh_addr : 0;
    elf_end(elf);
    return address;
}

struct build_id elf_file_read_build_id(int fd)
{
    Elf *elf = begin(fd);
    GElf_Shdr header;
    GElf_Nhdr note;
    size_t name_at, id_at;
    struct build_id id = {0};
    Elf_Scn *section = find_section(elf, ".note.gnu.build-id", &header);
    Elf_Data *data = section && header.sh_size <= MAX_NOTE_SIZE ? elf_getdata(section, NULL) : NULL;
    if (data && gelf_getnote(data, 0, &note, &name_at, &id_at))
        for (size_t i = 0; i < MIN(note.n_descsz, sizeof id.text / 2); i++)
            snprintf(id.text + 2 * i, 3, "%02x", ((const uint8_t *)data->d_buf)[id_at + i]);
    elf_end(elf);
    return id;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct elf_function *)a)->address,
                   ((const struct elf_function *)b)->address);
}

void elf_file_read_functions(int fd, struct elf_functions *functions)
{
    Elf *elf = begin(fd);
    GElf_Shdr header, names;
    Elf_Scn *section = find_section(elf, ".symtab", &header);
    if (!section || header.sh_size > MAX_SYMBOL_TABLE_SIZE)
        section = find_section(elf, ".dynsym", &header);
    Elf_Data *data =
        section && header.sh_size <= MAX_SYMBOL_TABLE_SIZE ? elf_getdata(section, NULL) : NULL;
    if (data && data->d_buf && gelf_getshdr(elf_getscn(elf, header.sh_link), &names)) {
        functions->names = (off_t)(names.sh_offset & (INT64_MAX >> 1));
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol); i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
                array_push(&functions->list,
                           (struct elf_function){symbol.st_value, symbol.st_size, symbol.st_name});
        array_sort(&functions->list, by_address);
    }
    elf_end(elf);
}
