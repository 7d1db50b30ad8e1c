// unw_step() is of little use here. Its cache knows one process and costs two system calls a frame,
// and where rules are missing it guesses, and does not say so. So libunwind is asked once for the
// state at an address, and then to apply that state each time that the address is met.
#include "native/helper/rules.h"

#include "common/arena.h"
#include "common/map.h"
#include "native/helper/questions.h"

#include <libunwind.h>

#define MAX_KEPT_SIZE (16 * MIB)
#define MAX_READS_OF_A_SEARCH (256 * KIB) // libunwind reads rules a byte at a time
#define MAX_READS_OF_RETRIES (256 * KIB)
#define MAX_READS_OF_A_STEP KIB           // an expression can loop
#define INDEX_VERSION_AND_ENCODINGS 0x3b031b01 // as every linker writes them
#define INDEX_HEADER_SIZE 12
#define INSTRUCTION_BITS 0xc0 // of a byte that also holds a register, and so has its top bit set
#define NUMBER_GOES_ON 0x80

// libunwind exports this for accessors to use, and declares it in no header.
#define search_index UNW_OBJ(dwarf_search_unwind_table)
int search_index(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *index,
                 unw_proc_info_t *function, int wants_rules, void *context);

struct rules {
    unw_addr_space_t accessors;
    struct questions questions;
    const struct capture *capture;
    struct map by_address;
    struct arena arena;

    // Of the call of libunwind that is under way.
    struct rule rule;
    const struct registers *registers;
    int lacked_register;
    size_t reads_left;
    remote_address last_read;
};

static uint8_t *find_copy(struct rules *rules, remote_address address)
{
    const struct library_extent *library = &rules->rule.library;
    return address >= library->start && address < library->end
               ? questions_find_copy(&rules->questions, rules->rule.address, address)
               : NULL;
}

static bool read_library(struct rules *rules, remote_address address, uint64_t *word)
{
    for (size_t done = 0, size; done < sizeof *word; done += size) {
        const uint8_t *copy = find_copy(rules, address + done);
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
    struct rules *rules = context;
    if (writes || !rules->reads_left)
        return -UNW_EUNSPEC;
    rules->reads_left--;
    rules->last_read = address;
    return capture_read_word(rules->capture, address, word) || read_library(rules, address, word)
               ? 0
               : -UNW_EUNSPEC;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int writes, void *context)
{
    (void)space;
    struct rules *rules = context;
    if (writes || !registers_has(rules->registers, number)) {
        rules->lacked_register = number;
        return -UNW_EBADREG;
    }
    *value = rules->registers->values[number];
    return 0;
}

static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *function,
                         int wants_rules, void *context)
{
    struct rules *rules = context;
    const struct library_extent *library = &rules->rule.library;
    uint64_t encodings, count;
    if (address < library->start || address >= library->end ||
        !read_library(rules, library->index, &encodings) ||
        (uint32_t)encodings != INDEX_VERSION_AND_ENCODINGS ||
        !read_library(rules, library->index + INDEX_HEADER_SIZE - sizeof count, &count))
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
        rules->rule.function_start = function->start_ip;
        rules->rule.function_end = function->end_ip;
    }
    return status;
}

// Rules that a program registers while it runs are not looked for.
static int find_registered(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}

struct rules *rules_create(void)
{
    unw_accessors_t accessors = {.find_proc_info = find_function,
                                 .get_dyn_info_list_addr = find_registered,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    if (!space)
        return NULL;
    struct rules *rules = NEW(struct rules);
    rules->accessors = space;
    return rules;
}

void rules_begin(struct rules *rules, uint64_t space, const struct capture *capture)
{
    questions_begin(&rules->questions, space);
    rules->capture = capture;
    if (rules->arena.size > MAX_KEPT_SIZE) {
        map_fini(&rules->by_address);
        arena_fini(&rules->arena);
    }
}

static bool start_cursor(struct rules *rules, const struct registers *registers, size_t max_reads,
                         unw_cursor_t *cursor)
{
    rules->registers = registers;
    rules->reads_left = max_reads;
    rules->lacked_register = -1;
    return unw_init_remote(cursor, rules->accessors, rules) == 0;
}

static int keep_state(void *context, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    struct rules *rules = context;
    if (rules->rule.address < start || rules->rule.address >= end)
        return 0;
    rules->rule.state = memcpy(arena_allocate(&rules->arena, 1, size), state, size);
    return -UNW_ESTOPUNWIND;
}

struct search {
    bool is_refused;        // for an instruction or a register that libunwind does not know
    remote_address stopped; // the last word that it read
    size_t reads;
};

// Fills in the rule under way, as if the thread were at `pc`.
static struct search search(struct rules *rules, remote_address pc)
{
    unw_cursor_t cursor;
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, 0);
    registers_set(&registers, REGISTER_PC, pc);
    int status = start_cursor(rules, &registers, MAX_READS_OF_A_SEARCH, &cursor)
                     ? unw_reg_states_iterate(&cursor, keep_state, rules)
                     : -UNW_EUNSPEC;
    struct search search = {status == -UNW_EINVAL || status == -UNW_EBADREG, rules->last_read,
                            MAX_READS_OF_A_SEARCH - rules->reads_left};
    if (!search.is_refused && status != -UNW_EUNSPEC)
        rules->rule.is_signal_return = unw_is_signal_frame(&cursor) > 0;
    rules->registers = NULL;
    return search;
}

// Keeps the change only if libunwind gets further with it.
static bool try_masking(struct rules *rules, remote_address address, uint8_t mask, struct search *last)
{
    uint8_t *copy = find_copy(rules, address), byte = copy ? *copy : 0;
    if (byte == (byte & mask))
        return false;
    *copy &= mask;
    struct search next = search(rules, rules->rule.address);
    if (!next.is_refused || next.reads > last->reads) {
        *last = next;
        return true;
    }
    if ((copy = find_copy(rules, address)))
        *copy = byte;
    return false;
}

// libunwind gives up on a whole function over things that we need not know: where Intel's compiler
// has saved a vector register and, in 1.6, that a return address is now signed. So in our copy the
// register becomes register 0, which no call preserves, and the instruction becomes the empty one.
//
// The byte is in the last word read, or starts a number that ends there. Those after it make no
// difference, so it is the last one whose change helps.
static bool pass_over_refusal(struct rules *rules, struct search *last)
{
    for (remote_address at = last->stopped + sizeof at, first = last->stopped - 1; at-- > first;) {
        const uint8_t *copy = find_copy(rules, at);
        bool may_hold_instruction = copy && *copy & NUMBER_GOES_ON;
        if ((may_hold_instruction && try_masking(rules, at, INSTRUCTION_BITS, last)) ||
            try_masking(rules, at, NUMBER_GOES_ON, last))
            return true;
    }
    return false;
}

static void work_out_rule(struct rules *rules)
{
    struct search last = search(rules, rules->rule.address);
    for (size_t reads = 0; last.is_refused && reads < MAX_READS_OF_RETRIES; reads += last.reads)
        if (!rules->rule.function_start || !pass_over_refusal(rules, &last))
            break;
    if (rules->rule.function_start)
        return;
    // On arm64 a signal handler returns to code that has no rules, and libunwind knows it by sight.
    search(rules, rules->rule.address + 1);
    rules->rule.function_start = rules->rule.function_end = 0;
}

const struct rule *rules_find(struct rules *rules, remote_address address)
{
    struct questions *questions = &rules->questions;
    uint64_t key = hash_mix(questions->space, address);
    struct rule *rule = map_get_pointer(&rules->by_address, key);
    if (rule && rule->space == questions->space && rule->address == address)
        return rule;

    size_t unanswered = questions->unanswered;
    rules->rule = (struct rule){questions->space, .address = address};
    if (!questions_find_library(questions, address, &rules->rule.library))
        return NULL;
    work_out_rule(rules);
    rule = ARENA_NEW(&rules->arena, struct rule, 1);
    *rule = rules->rule;
    if (questions->unanswered == unanswered)
        map_put_pointer(&rules->by_address, key, rule);
    return rule;
}

// 0 if it is not saved in memory.
static remote_address find_saved(unw_cursor_t *cursor, unsigned number)
{
    unw_save_loc_t place;
    return unw_get_save_loc(cursor, (int)number, &place) == 0 && place.type == UNW_SLT_MEMORY
               ? place.u.addr
               : 0;
}

static bool restore(const struct rules *rules, unw_cursor_t *cursor, unsigned number, uint64_t *value)
{
    const struct registers *callee = rules->registers;
    remote_address saved = find_saved(cursor, number);
    // Rules go on naming the place of a register that an epilogue has already popped.
    if (saved && saved < callee->values[REGISTER_SP]) {
        *value = callee->values[number];
        return registers_has(callee, number);
    }
    // Asked for arm64's link register, libunwind gives the program counter.
    return number == REGISTER_RETURN ? capture_read_word(rules->capture, saved, value)
                                     : unw_get_reg(cursor, (int)number, value) == 0;
}

// A wrong rule can find a return address of 0 too, but only the root's says that it has none.
static bool is_root(unw_cursor_t *cursor)
{
    unw_save_loc_t place;
    return unw_get_save_loc(cursor, REGISTER_RETURN, &place) == 0 && place.type == UNW_SLT_NONE;
}

enum step_outcome rules_follow(struct rules *rules, const struct rule *rule,
                               const struct registers *callee, struct step *step)
{
    unw_cursor_t cursor;
    rules->rule = *rule;
    if (!(rule->state || rule->is_signal_return) ||
        !start_cursor(rules, callee, MAX_READS_OF_A_STEP, &cursor))
        return STEP_LOST;
    int status = rule->state ? unw_apply_reg_state(&cursor, rule->state) : unw_step(&cursor);
    if (status <= 0)
        return status == 0 && is_root(&cursor)             ? STEP_ROOT
               : rules->lacked_register == REGISTER_FRAME  ? STEP_LACKS_FRAME_POINTER
               : rules->lacked_register == REGISTER_RETURN ? STEP_LACKS_LINK_REGISTER
                                                           : STEP_LOST;
    unw_word_t pc, sp;
    if (unw_get_reg(&cursor, UNW_REG_IP, &pc) != 0 || unw_get_reg(&cursor, UNW_REG_SP, &sp) != 0)
        return STEP_LOST;
    *step = (struct step){.frame_record = find_saved(&cursor, REGISTER_FRAME)};
    for (unsigned i = 0; i < (rule->is_signal_return ? REGISTER_COUNT : PRESERVED_COUNT); i++) {
        unsigned number = rule->is_signal_return ? i : preserved_registers[i];
        uint64_t value;
        if (restore(rules, &cursor, number, &value))
            registers_set(&step->caller, number, value);
    }
    registers_set(&step->caller, REGISTER_SP, sp);
    registers_set(&step->caller, REGISTER_PC, code_strip_signature(pc));
    return STEP_CALLER;
}

struct view rules_read_prologue(struct rules *rules, const struct rule *rule, uint64_t *words,
                                size_t count)
{
    size_t done = 0;
    rules->rule = *rule;
    while (done < count &&
           read_library(rules, rule->function_start + done * sizeof *words, &words[done]))
        done++;
    return (struct view){(const uint8_t *)words, done * sizeof *words};
}
