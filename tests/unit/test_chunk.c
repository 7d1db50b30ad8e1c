#include "unit.h"

#include "cpython/stack/chunk.h"
#include "cpython/stack/look.h"

// A copy takes time, so each frame in it is from another moment. Which moments meet depends on the
// CPU, so these copies are made up, in the manner of 3.12.
enum {
    UNSTARTED = -1,
    AT_PLAIN,
    AT_CALL,
    AT_RETURN,
    AT_RAISE,
    UNITS
};
enum {
    EXECUTING = -1,
    SHIM = 0x6000,
    CODE = 0x7000,
    CHUNK = 0x8000
};

struct fake_frame {
    uint64_t code, previous, function, instruction;
    int32_t stack_depth, owner;
    uint64_t values[3];
};

struct fake_chunk {
    uint64_t previous, size;
    struct fake_frame frames[3];
};

static const struct python python = {
    .layout = {
        .chunk_previous = offsetof(struct fake_chunk, previous),
        .chunk_size = offsetof(struct fake_chunk, size),
        .chunk_frames = offsetof(struct fake_chunk, frames),
        .frame_size = offsetof(struct fake_frame, values),
        .frame_code = offsetof(struct fake_frame, code),
        .frame_previous = offsetof(struct fake_frame, previous),
        .frame_function = offsetof(struct fake_frame, function),
        .frame_instruction = offsetof(struct fake_frame, instruction),
        .frame_stack_depth = offsetof(struct fake_frame, stack_depth),
        .frame_owner = offsetof(struct fake_frame, owner),
        .frame_bytecode_copy = ABSENT,
        .frame_is_entry = ABSENT,
        .owner_generator = 1,
        .owner_frame_object = 2,
        .owner_first_shim = 3,
    }};

struct frame_copy {
    int unit, stack_depth;
    bool is_called_from_c;
};

static size_t count_live(const struct frame_copy *moments, size_t count)
{
    uint8_t kinds[] = {INSTRUCTION_PLAIN, INSTRUCTION_CALL, INSTRUCTION_RETURN, INSTRUCTION_RAISE};
    struct code code = {
        .unit_count = UNITS, .kinds = kinds, .frame_size = sizeof(struct fake_frame)};
    struct code_cache codes = {.python = &python};
    map_put_pointer(&codes.by_address, CODE, &code);

    struct fake_chunk copy = {.previous = 1, .size = sizeof copy};
    remote_address address = CHUNK + offsetof(struct fake_chunk, frames), previous = 0;
    for (size_t i = 0; i < count; i++, previous = address, address += code.frame_size)
        copy.frames[i] =
            (struct fake_frame){.code = CODE,
                                .previous = moments[i].is_called_from_c ? SHIM : previous,
                                .instruction = (uint64_t)(2 * moments[i].unit),
                                .stack_depth = moments[i].stack_depth};
    raw_frames frames = {0};
    struct chunk chunk = {CHUNK, {(const uint8_t *)&copy, sizeof copy}, address};
    assert_true(chunk_scan(&codes, &chunk, &frames));
    free(frames.items);
    map_fini(&codes.by_address);
    return frames.count;
}

#define LIVE(...) \
    count_live((struct frame_copy[]){__VA_ARGS__}, COUNT_OF(((struct frame_copy[]){__VA_ARGS__})))

static const struct frame_copy calling = {AT_CALL, 0, false},
                               running = {AT_PLAIN, EXECUTING, false},
                               returned = {AT_RETURN, 0, false};

TEST(a_call_that_has_ended_does_not_count)
{
    assert_int_equal(LIVE(calling, calling, returned), 2);
    assert_int_equal(LIVE(calling, running, returned), 2);
    assert_int_equal(LIVE(calling, calling, {AT_RAISE, 0, false}), 2);
}

TEST(a_frame_that_an_evaluator_has_replaced_does_not_end_the_stack)
{
    assert_int_equal(
        LIVE({AT_CALL, EXECUTING, false}, {UNSTARTED, 0, false}, {AT_PLAIN, EXECUTING, true}), 3);
}

TEST(a_call_that_began_during_the_copy_does_not_skip_its_caller)
{
    assert_int_equal(LIVE(calling, calling, running), 3);
    assert_int_equal(LIVE(calling, {UNSTARTED, 0, false}, running), 1);
}

TEST(a_chunk_that_has_just_been_mapped_is_not_an_empty_stack)
{
    struct fake_chunk chunk = {0};
    struct layout layout = {.chunk_previous = ABSENT,
                            .chunk_size = offsetof(struct fake_chunk, size)};
    struct view copy = {(const uint8_t *)&chunk, sizeof chunk};
    assert_false(chunk_is_root(&layout, copy));
    chunk.size = sizeof chunk;
    assert_true(chunk_is_root(&layout, copy));
}

TEST(a_later_copy_that_passes_for_a_shim_is_not_the_same_frame)
{
    uint8_t kind = INSTRUCTION_PLAIN;
    struct code code = {.address = CODE, .unit_count = 1, .kinds = &kind};
    struct code_cache codes = {.python = &python};
    map_put_pointer(&codes.by_address, CODE, &code);
    struct raw_frame frame = {.address = CHUNK, .code = &code};
    struct fake_frame copy = {.code = CODE};
    struct view bytes = {(const uint8_t *)&copy, sizeof copy};
    struct look look = {.window = CHUNK, .chunk = {bytes, bytes}};
    struct stack_reader reader = {.sample = {&frame, 1, 1}, .looks = {&look, 1, 1}};
    struct walk walk = {&reader, .codes = &codes, .layout = &python.layout};
    assert_true(look_is_within(&walk, 0, 1));

    copy.owner = python.layout.owner_first_shim;
    look.is_compared = false;
    assert_false(look_is_within(&walk, 0, 1));
    map_fini(&codes.by_address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chunk_that_has_just_been_mapped_is_not_an_empty_stack),
        cmocka_unit_test(a_call_that_has_ended_does_not_count),
        cmocka_unit_test(a_frame_that_an_evaluator_has_replaced_does_not_end_the_stack),
        cmocka_unit_test(a_call_that_began_during_the_copy_does_not_skip_its_caller),
        cmocka_unit_test(a_later_copy_that_passes_for_a_shim_is_not_the_same_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
