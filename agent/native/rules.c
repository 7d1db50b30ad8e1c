#include "native/rules.h"

#include <libunwind.h>

#define MAX_PAGES 128
#define MAX_READS 1000000 // for one rule or step: the process chooses the program that we run
#define MAX_STEP_READS 1000
#define INDEX_VERSION_AND_ENCODINGS 0x3b031b01 // as every linker writes them
#define INDEX_HEADER_SIZE 12
#define INDEX_ENTRY_SIZE 8

// Exported for tools that unwind from copies, but in no header.
#define search_index UNW_OBJ(dwarf_search_unwind_table)
int search_index(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

struct rules {
    struct libraries *libraries;
    unw_addr_space_t space;
    struct map pages; // of libraries, by address
    size_t reads_left;

    remote_address sought; // while a rule is being found
    struct rule found;

    const struct capture *capture;
    unw_cursor_t cursor;
    const struct rule *stepping; // with the next, while a step is being taken
    remote_address stepping_sp;
    remote_address frame_pointer; // as deduced; 0 until then
};

static bool read_library(struct rules *rules, remote_address address, size_t size, uint8_t *copy)
{
    for (size_t part; size; size -= part, address += part, copy += part) {
        remote_address start = address - address % PAGE_BYTES;
        uint8_t *page = map_get_pointer(&rules->pages, start);
        if (!page) {
            if (rules->pages.count == MAX_PAGES)
                rules_forget_memory(rules);
            page = allocate(PAGE_BYTES, 1);
            if (!memory_read(rules->libraries->memory, start, PAGE_BYTES, page)) {
                free(page);
                return false;
            }
            map_put_pointer(&rules->pages, start, page);
        }
        part = MIN(size, start + PAGE_BYTES - address);
        memcpy(copy, page + (address - start), part);
    }
    return true;
}

// A stack beyond the copy has changed since. Only a rule's own expressions are read from elsewhere.
static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int is_write,
                     void *context)
{
    (void)space;
    struct rules *rules = context;
    if (is_write || !rules->reads_left)
        return -UNW_EINVAL;
    rules->reads_left--;
    if (!rules->sought) {
        struct view copy = capture_view(rules->capture, address, address + sizeof *word);
        *word = view_word(copy, 0);
        if (copy.size == sizeof *word)
            return 0;
        if (!rules->stepping || address - rules->capture->registers[REGISTER_SP] < 2 * CAPTURE_SIZE)
            return -UNW_EINVAL;
    }
    return read_library(rules, address, sizeof *word, (uint8_t *)word) ? 0 : -UNW_EINVAL;
}

// The kernel does not tell a blocked thread's frame pointer. It points at a saved one and a return
// address, which lie above the function's locals and the few registers that it has saved.
static remote_address deduce_frame_pointer(struct rules *rules)
{
    uint8_t code[80];
    if (!read_library(rules, rules->stepping->function_start, sizeof code, code))
        return 0;
    remote_address lowest =
        rules->stepping_sp + code_find_locals_size((struct view){code, sizeof code});
    for (remote_address at = lowest; at < lowest + PRESERVED_COUNT * sizeof at; at += sizeof at) {
        struct view record = capture_view(rules->capture, at, at + 2 * sizeof at);
        if (at % 16 == 0 && libraries_find(rules->libraries, view_word(record, sizeof at)))
            return at;
    }
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                         int is_write, void *context)
{
    (void)space;
    struct rules *rules = context;
    if (is_write || number < 0 || number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    if (rules->sought) {
        *value = rules->sought;
        return 0;
    }
    *value = rules->capture->registers[number];
    if (rules->capture->has_all_registers || number == REGISTER_SP || number == REGISTER_PC)
        return 0;
    if (number == REGISTER_FRAME && rules->stepping && !rules->frame_pointer)
        rules->frame_pointer = deduce_frame_pointer(rules);
    *value = rules->frame_pointer;
    return number == REGISTER_FRAME && *value ? 0 : -UNW_EBADREG;
}

static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *function,
                         int needs_rules, void *context)
{
    struct rules *rules = context;
    const struct library *library = libraries_find(rules->libraries, address);
    remote_address index = library ? library->image.unwind_index : 0;
    uint32_t header[INDEX_HEADER_SIZE / sizeof(uint32_t)];
    if (!index || !read_library(rules, index, sizeof header, (uint8_t *)header) ||
        header[0] != INDEX_VERSION_AND_ENCODINGS)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = library->start,
        .end_ip = library->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = index,
                  .table_data = index + INDEX_HEADER_SIZE,
                  .table_len = (size_t)header[2] * INDEX_ENTRY_SIZE / sizeof(unw_word_t)},
    };
    int status = search_index(space, address, &table, function, needs_rules, context);
    if (status == 0) {
        rules->found.function_start = function->start_ip;
        rules->found.function_end = function->end_ip;
    }
    return status;
}

static void release_function(unw_addr_space_t space, unw_proc_info_t *function, void *context)
{
    (void)space, (void)function, (void)context;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)context;
    *list = 0;
    return -UNW_ENOINFO;
}

struct rules *rules_create(struct libraries *libraries)
{
    struct rules *rules = NEW(struct rules);
    unw_accessors_t accessors = {find_function, release_function, find_generated_code, read_word,
                                 .access_reg = read_register};
    rules->libraries = libraries;
    rules->space = unw_create_addr_space(&accessors, 0);
    return rules;
}

void rules_forget_memory(struct rules *rules)
{
    map_fini_freeing_values(&rules->pages);
}

void rules_destroy(struct rules *rules)
{
    rules_forget_memory(rules);
    unw_destroy_addr_space(rules->space);
    free(rules);
}

static int keep_if_sought(void *context, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    struct rules *rules = context;
    if (!rules->found.state && rules->sought >= start && rules->sought < end)
        rules->found.state = duplicate(state, size);
    return 0;
}

struct rule rules_find(struct rules *rules, remote_address address)
{
    unw_cursor_t cursor;
    rules->sought = address;
    rules->found = (struct rule){0};
    rules->reads_left = MAX_READS;
    if (address && unw_init_remote(&cursor, rules->space, rules) == 0)
        unw_reg_states_iterate(&cursor, keep_if_sought, rules);
    rules->sought = 0;
    return rules->found;
}

bool rules_begin(struct rules *rules, const struct capture *capture)
{
    rules->capture = capture;
    rules->frame_pointer = 0;
    return unw_init_remote(&rules->cursor, rules->space, rules) == 0;
}

uint64_t rules_read_register(struct rules *rules, int number)
{
    unw_word_t value;
    rules->reads_left = 1;
    return unw_get_reg(&rules->cursor, number, &value) == 0 ? value : 0;
}

enum step_outcome rules_step(struct rules *rules, const struct rule *rule)
{
    if (!rule->state)
        return STEP_LOST;
    rules->stepping_sp = rules_read_register(rules, REGISTER_SP);
    rules->stepping = rule;
    rules->reads_left = MAX_STEP_READS;
    int status = unw_apply_reg_state(&rules->cursor, rule->state);
    rules->stepping = NULL;

    // A wrong rule can find a return address of 0 too, but only the root's says that it has none.
    unw_save_loc_t place;
    if (status >= 0 && unw_get_save_loc(&rules->cursor, REGISTER_PC, &place) == 0 &&
        place.type == UNW_SLT_NONE)
        return STEP_ROOT;
    return status >= 0 && rules_read_register(rules, REGISTER_SP) > rules->stepping_sp ? STEP_CALLER
                                                                                       : STEP_LOST;
}
