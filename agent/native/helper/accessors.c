#include "native/helper/accessors.h"

#define INDEX_VERSION_AND_ENCODINGS 0x3b031b01 // as every linker writes them
#define INDEX_HEADER_SIZE 12

// libunwind exports this for accessors to use, and declares it in no header.
#define search_index UNW_OBJ(dwarf_search_unwind_table)
int search_index(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *index,
                 unw_proc_info_t *function, int wants_rules, void *context);

static bool is_in(const struct library_extent *library, remote_address address)
{
    return address >= library->start && address < library->end;
}

uint8_t *accessors_find_copy(struct accessors *accessors, const struct code_place *place,
                             remote_address address)
{
    return is_in(&place->library, address)
               ? questions_find_copy(&accessors->questions, place->address, address)
               : NULL;
}

bool accessors_read_library(struct accessors *accessors, const struct code_place *place,
                            remote_address address, uint64_t *word)
{
    for (size_t done = 0, size; done < sizeof *word; done += size) {
        const uint8_t *copy = accessors_find_copy(accessors, place, address + done);
        if (!copy)
            return false;
        size = MIN(sizeof *word - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        memcpy((uint8_t *)word + done, copy, size);
    }
    return true;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
                         void *context)
{
    (void)space;
    struct accessors *accessors = context;
    if (writes || !accessors->reads_left)
        return -UNW_EUNSPEC;
    accessors->reads_left--;
    accessors->accesses.last_address = address;
    if (accessors->capture && capture_read_word(accessors->capture, address, word))
        return 0;
    if (is_in(&accessors->place->library, address)) {
        accessors->accesses.library_words++;
        return accessors_read_library(accessors, accessors->place, address, word) ? 0
                                                                                  : -UNW_EUNSPEC;
    }
    accessors->accesses.stack_words++;
    *word = 1;
    return accessors->capture ? -UNW_EUNSPEC : 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int writes, void *context)
{
    (void)space;
    struct accessors *accessors = context;
    accessors->accesses.registers |= REGISTER_BIT(MIN((unsigned)number, REGISTER_COUNT));
    if (writes || !registers_has(accessors->registers, number))
        return -UNW_EBADREG;
    *value = accessors->registers->values[number];
    return 0;
}

static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *function,
                         int wants_rules, void *context)
{
    struct accessors *accessors = context;
    const struct code_place *place = accessors->place;
    const struct library_extent *library = &place->library;
    uint64_t encodings, count;
    if (!is_in(library, address) ||
        !accessors_read_library(accessors, place, library->index, &encodings) ||
        (uint32_t)encodings != INDEX_VERSION_AND_ENCODINGS ||
        !accessors_read_library(accessors, place, library->index + INDEX_HEADER_SIZE - sizeof count,
                                &count))
        return -UNW_ENOINFO;
    unw_dyn_info_t index = {
        .start_ip = library->start,
        .end_ip = library->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = library->index,
                  .table_len = count >> 32, // in words, and each entry is one
                  .table_data = library->index + INDEX_HEADER_SIZE},
    };
    int status = search_index(space, address, &index, function, wants_rules, context);
    if (status == 0) {
        accessors->accesses.function_start = function->start_ip;
        accessors->accesses.function_end = function->end_ip;
    }
    return status;
}

// Rules that a program registers while it runs are not looked for.
static int find_registered(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}

bool accessors_init(struct accessors *accessors)
{
    unw_accessors_t calls = {.find_proc_info = find_function,
                             .get_dyn_info_list_addr = find_registered,
                             .access_mem = access_memory,
                             .access_reg = access_register};
    return (accessors->space = unw_create_addr_space(&calls, 0));
}

bool accessors_start_cursor(struct accessors *accessors, const struct code_place *place,
                            const struct registers *registers, size_t max_reads,
                            unw_cursor_t *cursor)
{
    accessors->place = place;
    accessors->registers = registers;
    accessors->reads_left = max_reads;
    bool has_started = unw_init_remote(cursor, accessors->space, accessors) == 0;
    accessors->accesses = (struct accesses){0};
    return has_started;
}
