#include "os/elf_file.h"

#include "common/text.h"

#include <gelf.h>

#define MAX_SECTIONS 1024

uint64_t elf_file_find_section(int fd, const char *name)
{
    elf_version(EV_CURRENT);
    // Read, not mapped: a file cut short under a mapping would kill us with SIGBUS.
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t names, count;
    uint64_t address = 0;
    if (elf && elf_getshdrnum(elf, &count) == 0 && elf_getshdrstrndx(elf, &names) == 0) {
        for (size_t i = 1; i < MIN(count, MAX_SECTIONS) && !address; i++) {
            GElf_Shdr header;
            const char *found = gelf_getshdr(elf_getscn(elf, i), &header)
                                    ? elf_strptr(elf, names, header.sh_name)
                                    : NULL;
            if (found && text_equal(found, name))
                address = header.sh_addr;
        }
    }
    elf_end(elf);
    return address;
}
