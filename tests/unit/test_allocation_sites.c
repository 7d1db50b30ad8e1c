#include "unit.h"

#include "sampling/allocation_sites.h"

#define SMALL ((int64_t)(200 * KIB))
#define HUGE_PAGE ((int64_t)(2 * MIB))

// A script that waits at line 1, fills memory in a call at line 2, and rests in one at line 3.
struct script {
    struct dictionary dictionary;
    struct allocation_sites sites;
    uint32_t waiting, filling, resting, in_filler, in_main;
};

static uint32_t call(struct script *script, uint32_t caller, const char *name, uint32_t line)
{
    struct dictionary *dictionary = &script->dictionary;
    struct frame frame = {dictionary_add_string(dictionary, name),
                          dictionary_add_string(dictionary, "job.py"), line};
    return dictionary_add_stack(dictionary,
                                (struct stack){caller, dictionary_add_frame(dictionary, frame)});
}

static void begin(struct script *script)
{
    *script = (struct script){0};
    dictionary_init(&script->dictionary);
    script->waiting = call(script, EMPTY_STACK, "main", 1);
    script->filling = call(script, call(script, EMPTY_STACK, "main", 2), "filler", 10);
    script->resting = call(script, call(script, EMPTY_STACK, "main", 3), "rest", 20);
    script->in_filler = call(script, call(script, EMPTY_STACK, "main", 2), "filler", 0);
    script->in_main = call(script, EMPTY_STACK, "main", 0);
    allocation_sites_note(&script->sites, script->waiting);
}

// After `ticks` at that stack.
static uint32_t rise(struct script *script, uint32_t stack, int ticks, int64_t bytes,
                     uint64_t faults_now)
{
    while (ticks--)
        allocation_sites_note(&script->sites, stack);
    return allocation_sites_blame(&script->sites, &script->dictionary, bytes, faults_now,
                                  bytes >= HUGE_PAGE);
}

TEST(the_first_faults_of_a_slow_fill_do_not_give_all_of_it_to_the_caller)
{
    for (unsigned caught = 0; caught < 1 << 8; caught++) { // a bit for each of its first ticks
        struct script script;
        begin(&script);
        for (int tick = 0; tick < 8; tick++)
            rise(&script, script.filling, 1, SMALL, caught >> tick & 1);
        uint32_t blamed = rise(&script, script.filling, 5, HUGE_PAGE, 0);
        assert_true(blamed == script.filling || blamed == script.in_filler);
        dictionary_fini(&script.dictionary);
    }
}

TEST(unseen_growth_of_a_loop_goes_to_the_function_that_has_the_loop)
{
    struct script script;
    begin(&script);
    for (int turn = 0; turn < 10; turn++) {
        allocation_sites_note(&script.sites, script.resting);
        assert_int_equal(rise(&script, script.filling, 4, SMALL, 0), script.in_main);
    }
    dictionary_fini(&script.dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_faults_of_a_slow_fill_do_not_give_all_of_it_to_the_caller),
        cmocka_unit_test(unseen_growth_of_a_loop_goes_to_the_function_that_has_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
