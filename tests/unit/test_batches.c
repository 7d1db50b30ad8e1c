#include "unit.h"

#include "codec/decoder.h"
#include "codec/encoder.h"
#include "store/segment.h"

#define PERIOD (10 * MILLISECOND)

struct playback {
    struct dictionary dictionary;
    struct decoder decoder;
    struct span spans[8];
    size_t count;
};

static void keep_span(void *context, const struct span *span)
{
    struct playback *reading = context;
    assert_true(reading->count < COUNT_OF(reading->spans));
    reading->spans[reading->count++] = *span;
}

static void start_reading(struct playback *reading)
{
    reading->count = 0;
    dictionary_init(&reading->dictionary);
    dictionary_add_string(&reading->dictionary, "so that the ids differ from the writer's");
    decoder_init(&reading->decoder, &reading->dictionary,
                 (struct decoder_sink){reading, .span = keep_span});
}

static uint32_t add_thread(struct encoder *encoder, uint32_t tid)
{
    uint32_t process = dictionary_add_process(&encoder->dictionary, (struct process_row){.pid = 7});
    return dictionary_add_thread(&encoder->dictionary, (struct thread_row){process, tid, 0});
}

static struct sample running(struct encoder *encoder, const char *function)
{
    struct dictionary *dictionary = &encoder->dictionary;
    struct frame frame = {dictionary_add_string(dictionary, function), 0, 1};
    struct stack stack = {EMPTY_STACK, dictionary_add_frame(dictionary, frame)};
    return (struct sample){dictionary_add_stack(dictionary, stack), .state = STATE_PYTHON};
}

static void assert_span(const struct playback *reading, size_t index, const char *function,
                        int first_slot, int slots)
{
    const struct dictionary *dictionary = &reading->dictionary;
    const struct span *span = &reading->spans[index];
    struct frame leaf =
        dictionary_frame(dictionary, dictionary_stack(dictionary, span->sample.stack).frame);
    assert_string_equal(dictionary_string(dictionary, leaf.function), function);
    assert_int_equal(span->start_ns, HOUR + first_slot * PERIOD);
    assert_int_equal(span->weight_ns, slots * PERIOD);
}

// Two batches: "first" for 5 slots, across both, then nothing for 2, then "second" for 1.
static void write_segment(struct buffer batches[2])
{
    struct encoder encoder;
    encoder_init(&encoder, HOUR, PERIOD);
    uint32_t thread = add_thread(&encoder, 7);
    encoder_set(&encoder, thread, running(&encoder, "first"));
    encoder_advance(&encoder, 3);
    assert_int_equal(encoder_flush(&encoder, &batches[0]), 3);
    encoder_advance(&encoder, 2);
    encoder_set(&encoder, thread, (struct sample){0});
    encoder_advance(&encoder, 2);
    encoder_set(&encoder, thread, running(&encoder, "second"));
    encoder_advance(&encoder, 1);
    assert_int_equal(encoder_flush(&encoder, &batches[1]), 3);
    encoder_fini(&encoder);
}

static void finish(struct playback *reading, struct buffer batches[2])
{
    dictionary_fini(&reading->dictionary);
    buffer_fini(&batches[0]);
    buffer_fini(&batches[1]);
}

TEST(a_sample_lasts_across_batches_until_it_changes)
{
    struct buffer batches[2] = {0};
    struct playback reading;
    write_segment(batches);
    start_reading(&reading);
    assert_true(decoder_add_batch(&reading.decoder, batches[0].bytes, batches[0].size));
    assert_true(decoder_add_batch(&reading.decoder, batches[1].bytes, batches[1].size));
    decoder_end(&reading.decoder);
    decoder_fini(&reading.decoder);
    assert_int_equal(reading.count, 2);
    assert_span(&reading, 0, "first", 0, 5);
    assert_span(&reading, 1, "second", 7, 1);
    finish(&reading, batches);
}

TEST(a_batch_is_refused_without_the_one_before_or_twice)
{
    struct buffer batches[2] = {0};
    struct playback reading;
    write_segment(batches);
    start_reading(&reading);
    assert_false(decoder_add_batch(&reading.decoder, batches[1].bytes, batches[1].size));
    decoder_end(&reading.decoder);
    decoder_fini(&reading.decoder);
    dictionary_fini(&reading.dictionary);

    start_reading(&reading);
    assert_true(decoder_add_batch(&reading.decoder, batches[0].bytes, batches[0].size));
    assert_false(decoder_add_batch(&reading.decoder, batches[0].bytes, batches[0].size));
    decoder_end(&reading.decoder);
    decoder_fini(&reading.decoder);
    assert_int_equal(reading.count, 1);
    assert_span(&reading, 0, "first", 0, 3);
    finish(&reading, batches);
}

TEST(threads_that_did_not_change_cost_nothing)
{
    struct encoder encoder;
    struct buffer batch = {0};
    encoder_init(&encoder, HOUR, PERIOD);
    for (int round = 0; round < 2; round++) {
        for (uint32_t tid = 1; tid <= 1000; tid++)
            encoder_set(&encoder, add_thread(&encoder, tid), running(&encoder, "parked"));
        encoder_advance(&encoder, 100);
        buffer_truncate(&batch, 0);
        assert_int_equal(encoder_flush(&encoder, &batch), 100000);
    }
    assert_in_range(batch.size, 1, 32);
    buffer_fini(&batch);
    encoder_fini(&encoder);
}

TEST(a_draft_takes_its_stack_from_the_amendment_even_in_the_next_batch)
{
    struct encoder encoder;
    struct buffer batches[2] = {0};
    encoder_init(&encoder, HOUR, PERIOD);
    uint32_t thread = add_thread(&encoder, 7);
    const char *amendments[] = {NULL, "native", "native", NULL};
    for (size_t slot = 0; slot < COUNT_OF(amendments); slot++) {
        encoder_set(&encoder, thread, running(&encoder, "python"));
        encoder_draft(&encoder, thread);
        encoder_advance(&encoder, 1);
        if (amendments[slot])
            encoder_amend(&encoder, thread, running(&encoder, amendments[slot]).stack);
    }
    encoder_flush(&encoder, &batches[0]);
    encoder_advance(&encoder, 2);
    encoder_amend(&encoder, thread, running(&encoder, "late").stack);
    encoder_flush(&encoder, &batches[1]);
    encoder_fini(&encoder);

    struct playback reading;
    start_reading(&reading);
    for (size_t i = 0; i < COUNT_OF(batches); i++)
        assert_true(decoder_add_batch(&reading.decoder, batches[i].bytes, batches[i].size));
    decoder_end(&reading.decoder);
    decoder_fini(&reading.decoder);
    assert_span(&reading, 0, "python", 0, 1);
    assert_span(&reading, 1, "native", 1, 2);
    assert_span(&reading, 2, "python", 3, 1);
    assert_span(&reading, 3, "late", 4, 2);
    finish(&reading, batches);
}

TEST(growth_in_the_first_tick_of_a_task_does_not_join_it_to_the_one_before)
{
    struct encoder encoder;
    encoder_init(&encoder, HOUR, PERIOD);
    uint32_t thread = add_thread(&encoder, 7);
    struct sample working = running(&encoder, "work"), allocating = running(&encoder, "allocate");
    working.task = allocating.task = dictionary_add_string(&encoder.dictionary, "task");
    working.task_source = allocating.task_source = TASK_SOURCE_RAY;
    encoder_set(&encoder, thread, working);
    encoder_advance(&encoder, 5);
    encoder_set(&encoder, thread, running(&encoder, "between"));
    encoder_set(&encoder, thread, working);
    encoder_add_unseen_growth(&encoder, thread, MIB, allocating);
    encoder_advance(&encoder, 3);
    struct segment segment = {.row = {.start_ns = HOUR, HOUR + 8 * PERIOD, PERIOD}};
    array_push(&segment.batches, (struct buffer){0});
    encoder_flush(&encoder, segment.batches.items);
    encoder_fini(&encoder);

    struct dictionary dictionary;
    struct code_sites sites;
    dictionary_init(&dictionary);
    code_sites_init(&sites, &dictionary, rulebook_of_frameworks());
    struct task_runs runs = {&dictionary, .period_ns = PERIOD};
    segment_decode(&segment, &sites);
    segment_find_runs(&segment, &runs);
    assert_int_equal(runs.list.count, 2);
    assert_int_equal(runs.list.items[1].on_stack_ns, 3 * PERIOD);
    assert_int_equal(runs.list.items[1].memory.added_kib, KIB);
    task_runs_fini(&runs);
    segment_fini(&segment);
    code_sites_fini(&sites);
    dictionary_fini(&dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_draft_takes_its_stack_from_the_amendment_even_in_the_next_batch),
        cmocka_unit_test(a_sample_lasts_across_batches_until_it_changes),
        cmocka_unit_test(a_batch_is_refused_without_the_one_before_or_twice),
        cmocka_unit_test(threads_that_did_not_change_cost_nothing),
        cmocka_unit_test(growth_in_the_first_tick_of_a_task_does_not_join_it_to_the_one_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
