#include "native/helper/rules.h"

#define MAX_KEPT_SIZE (16 * MIB)
#define MAX_READS_OF_A_SEARCH (256 * KIB) // libunwind reads rules a byte at a time
#define MAX_READS_OF_RETRIES (256 * KIB)
#define INSTRUCTION_BITS 0xc0 // of a byte that also holds a register, and so has its top bit set
#define NUMBER_GOES_ON 0x80

struct search {
    struct rules *rules;
    struct rule *rule;
    bool is_refused; // for an instruction or a register that libunwind does not know
    struct accesses accesses;
};

void rules_begin(struct rules *rules, uint64_t space, const struct capture *capture)
{
    questions_begin(&rules->accessors.questions, space);
    rules->accessors.capture = capture;
    if (rules->arena.size > MAX_KEPT_SIZE) {
        map_fini(&rules->by_address);
        arena_fini(&rules->arena);
    }
}

static int keep_state(void *context, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    const struct search *search = context;
    struct rule *rule = search->rule;
    if (rule->place.address < start || rule->place.address >= end)
        return 0;
    // The state starts with this number, which libunwind would use as an index without a check.
    memcpy(&rule->return_register, state, sizeof rule->return_register);
    if (rule->return_register < REGISTER_COUNT)
        rule->state = memcpy(arena_allocate(&search->rules->arena, 1, size), state, size);
    return -UNW_ESTOPUNWIND;
}

// Fills in the rule's state, as if the thread were at `pc`.
static struct search search_at(struct rules *rules, struct rule *rule, remote_address pc)
{
    struct search search = {rules, .rule = rule};
    struct registers registers = {0};
    registers_set(&registers, REGISTER_SP, 0);
    registers_set(&registers, REGISTER_PC, pc);
    unw_cursor_t cursor;
    if (!accessors_start_cursor(&rules->accessors, &rule->place, &registers, MAX_READS_OF_A_SEARCH,
                                &cursor))
        return search;
    int status = unw_reg_states_iterate(&cursor, keep_state, &search);
    search.is_refused = status == -UNW_EINVAL || status == -UNW_EBADREG;
    search.accesses = rules->accessors.accesses;
    rule->is_signal_return = !search.is_refused && unw_is_signal_frame(&cursor) > 0;
    return search;
}

static uint8_t *find_copy(const struct search *search, remote_address address)
{
    return accessors_find_copy(&search->rules->accessors, &search->rule->place, address);
}

// Keeps the change only if libunwind gets further with it.
static bool try_masking(struct search *last, remote_address address, uint8_t mask)
{
    uint8_t *copy = find_copy(last, address);
    if (!copy || !(*copy & ~mask))
        return false;
    uint8_t byte = *copy;
    *copy &= mask;
    struct search next = search_at(last->rules, last->rule, last->rule->place.address);
    if (!next.is_refused || next.accesses.library_words > last->accesses.library_words) {
        *last = next;
        return true;
    }
    if ((copy = find_copy(last, address)))
        *copy = byte;
    return false;
}

// libunwind gives up on a whole function over things that we need not know: where Intel's compiler
// has saved a vector register and, in 1.6, that a return address is now signed. So in our copy the
// register becomes register 0, which no call preserves, and the instruction becomes the empty one.
//
// The byte is in the last word read, or starts a number that ends there. Those after it make no
// difference, so it is the last one whose change helps.
static bool pass_over_refusal(struct search *last)
{
    remote_address word = last->accesses.last_address;
    for (int offset = sizeof word - 1; offset >= -1; offset--) {
        remote_address at = word + offset;
        const uint8_t *copy = find_copy(last, at);
        bool may_hold_instruction = copy && *copy & NUMBER_GOES_ON;
        if ((may_hold_instruction && try_masking(last, at, INSTRUCTION_BITS)) ||
            try_masking(last, at, NUMBER_GOES_ON))
            return true;
    }
    return false;
}

static void work_out_rule(struct rules *rules, struct rule *rule)
{
    struct search search = search_at(rules, rule, rule->place.address);
    rule->function_start = search.accesses.function_start;
    rule->function_end = search.accesses.function_end;
    // On arm64 a signal handler returns to code that has no rules, and libunwind knows it by sight.
    if (!rule->function_start) {
        search_at(rules, rule, rule->place.address + 1);
        rule->state = NULL;
        return;
    }
    for (size_t reads = 0;
         search.is_refused && reads < MAX_READS_OF_RETRIES && pass_over_refusal(&search);)
        reads += search.accesses.library_words;
}

const struct rule *rules_find(struct rules *rules, remote_address address)
{
    struct questions *questions = &rules->accessors.questions;
    uint64_t key = hash_mix(questions->space, address);
    struct rule *rule = map_get_pointer(&rules->by_address, key);
    if (rule && rule->space == questions->space && rule->place.address == address)
        return rule;

    size_t unanswered = questions->unanswered;
    struct library_extent library;
    if (!questions_find_library(questions, address, &library))
        return NULL;
    rule = ARENA_NEW(&rules->arena, struct rule, 1);
    *rule = (struct rule){questions->space, .place = {address, library}};
    // A capture can run on into a library, and would hide the changes to our copy of that.
    static struct capture nothing;
    const struct capture *capture = rules->accessors.capture;
    rules->accessors.capture = &nothing;
    work_out_rule(rules, rule);
    rules->accessors.capture = capture;
    if (questions->unanswered == unanswered) {
        rule->shortcut = step_find_shortcut(&rules->accessors, rule);
        map_put_pointer(&rules->by_address, key, rule);
    }
    return rule;
}
