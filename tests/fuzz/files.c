// Damages line tables, an ELF file, a batch, a file of spans and a command line, and reads them.
//
// usage: fuzz_files SEED ROUNDS
#include "random.h"

#include "codec/decoder.h"
#include "codec/encoder.h"
#include "common/file.h"
#include "common/redact.h"
#include "counters/span_file.h"
#include "cpython/lines.h"
#include "frameworks/command_line.h"
#include "os/elf_file.h"
#include "source/literals.h"
#include "wire/message.h"

#include <assert.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

static void fuzz_lines(struct random *random)
{
    // On the heap and of exact sizes, so that ASan sees one byte too many.
    size_t size = random_below(random, 64), count = 1 + random_below(random, 200);
    uint8_t *table = malloc(size + !size);
    uint32_t *lines = malloc(count * sizeof *lines);
    for (size_t i = 0; i < size; i++)
        table[i] = random_next(random);
    lines_expand(random_below(random, 3), (struct view){table, size}, random_next(random), lines,
                 count);
    free(table);
    free(lines);
}

// Whether the section was still found.
static bool fuzz_elf(struct random *random, int fd, const struct buffer *program)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)program->bytes;
    size_t at =
        random_below(random, 2)
            ? random_below(random, sizeof *header / 8) * 8
            : header->e_shoff + random_below(random, header->e_shnum * sizeof(Elf64_Shdr) / 8) * 8;
    uint64_t word = view_word((struct view){program->bytes, program->size}, (int64_t)at);
    uint64_t damaged = random_damage(random, word, program->size);
    bool is_found = pwrite(fd, &damaged, 8, (off_t)at) == 8 && elf_file_find_section(fd, ".data");
    return pwrite(fd, &word, 8, (off_t)at) == 8 && is_found;
}

static void make_batch(struct random *random, struct buffer *plain)
{
    struct encoder encoder;
    struct dictionary *dictionary = &encoder.dictionary;
    encoder_init(&encoder, HOUR, MILLISECOND);
    uint32_t process = dictionary_add_process(dictionary, (struct process_row){.pid = 1}),
             stack = 0;
    for (uint32_t i = 0; i < 12; i++) {
        uint32_t name = dictionary_add_string(dictionary, i % 2 ? "ünï" : "name");
        stack = dictionary_add_stack(
            dictionary,
            (struct stack){random_below(random, stack + 1),
                           dictionary_add_frame(dictionary, (struct frame){name, name, i})});
        uint32_t thread =
            dictionary_add_thread(dictionary, (struct thread_row){process, i % 3, name});
        encoder_set(&encoder, thread,
                    (struct sample){stack, name, i % STATE_COUNT, i % 7, i % 2 * name, name});
        encoder_add_usage(&encoder, thread, i, i);
        encoder_add_growth(&encoder, thread, (int64_t)(i * MIB), i % 2);
        encoder_set_rss(&encoder, process, (struct rss){i, i, i});
        if (i % 6 == 0)
            encoder_add_event(&encoder,
                              &(struct event){process, i, i % 5, "ünï", "a=b", HOUR, HOUR + i, 0});
        if (i % 6 == 1) {
            encoder_add_reading(&encoder,
                                &(struct reading){i, 0, process, name, HOUR, HOUR + SECOND, i, i});
            encoder_add_gpu_sample(
                &encoder, &(struct gpu_sample){thread, {stack, name, .state = 1}, HOUR, i, i});
        }
        encoder_advance(&encoder, 1);
    }
    struct buffer compressed = {0};
    encoder_flush(&encoder, &compressed);
    if (!expand_bytes(compressed.bytes, compressed.size, plain))
        abort();
    buffer_fini(&compressed);
    encoder_fini(&encoder);
}

// Every id that a reader is given must be good.
static const struct dictionary *dictionary_of(const struct decoder *decoder)
{
    return decoder->dictionary;
}

static void use_span(void *context, const struct span *span)
{
    const struct dictionary *dictionary = dictionary_of(context);
    uint32_t frames[MAX_STACK_DEPTH];
    for (size_t i = dictionary_unwind(dictionary, span->sample.stack, frames); i-- > 0;)
        dictionary_string(dictionary, dictionary_frame(dictionary, frames[i]).file);
    dictionary_process(dictionary, dictionary_thread(dictionary, span->thread).process);
    decoder_string(context, span->sample.task);
    assert(span->weight_ns >= 0 && span->sample.state < STATE_COUNT);
}

static void use_rss_interval(void *context, const struct rss_interval *level)
{
    dictionary_process(dictionary_of(context), level->process);
    assert(rss_total_kib(level->rss) >= 0 && level->start_ns <= level->end_ns);
}

static void use_event(void *context, const struct event *event)
{
    dictionary_process(dictionary_of(context), event->process);
    assert(event->start_ns <= event->end_ns && strlen(event->name) + strlen(event->details) < MIB);
}

static void use_reading(void *context, const struct reading *reading)
{
    if (reading->process != WHOLE_NODE)
        dictionary_process(dictionary_of(context), reading->process);
    dictionary_string(dictionary_of(context), reading->device);
    assert(reading->gauge < GAUGE_COUNT && reading->start_ns <= reading->end_ns);
}

static void use_gpu_sample(void *context, const struct gpu_sample *gpu_sample)
{
    use_span(context, &(struct span){gpu_sample->thread, gpu_sample->sample,
                                     .weight_ns = gpu_sample->gpu_ns});
}

// Whether it was still accepted.
static bool fuzz_batch(struct random *random)
{
    struct buffer plain = {0}, compressed = {0};
    make_batch(random, &plain);
    for (size_t changes = 1 + random_below(random, 3); changes; changes--)
        plain.bytes[random_below(random, plain.size)] =
            random_next(random) >> (56 + random_below(random, 8));
    compress_bytes(plain.bytes, plain.size, &compressed);

    struct dictionary dictionary;
    struct decoder decoder;
    dictionary_init(&dictionary);
    decoder_init(&decoder, &dictionary,
                 (struct decoder_sink){&decoder, use_span, NULL, use_rss_interval, use_event,
                                       use_reading, use_gpu_sample, NULL});
    bool is_accepted = decoder_add_batch(&decoder, compressed.bytes, compressed.size);
    decoder_end(&decoder);
    decoder_fini(&decoder);
    dictionary_fini(&dictionary);
    buffer_fini(&plain);
    buffer_fini(&compressed);
    return is_accepted;
}

static void use_written_span(void *context, const struct written_span *span)
{
    assert(span->start_ns <= span->end_ns && strlen(span->name) + strlen(span->details) < 2 * KIB);
    ++*(long *)context;
}

static void fuzz_spans(struct random *random, long *taken)
{
    uint64_t records[16][16] = {0};
    for (uint64_t i = 0; i < COUNT_OF(records); i++) {
        memset(&records[i][3], 'a' + (int)i, 96);
        records[i][0] = records[i][1] = SECOND;
        memcpy(&records[i][3], (uint8_t[]){0, i % 2, 2}, 3);
        records[i][15] = i + 1;
    }
    for (int changes = 0; changes < 8; changes++) {
        uint64_t *word = &records[random_below(random, 16)][(15 + random_below(random, 6)) % 16];
        *word = random_damage(random, *word, *word + SPAN_LANE_SIZE / sizeof *records);
    }
    struct span_file file;
    span_file_init(&file, memfd_create("spans", 0), 0);
    if (write(file.fd, records, sizeof records) < 0 || ftruncate(file.fd, SPAN_LANE_SIZE) < 0)
        abort();
    for (int64_t now_ns = SECOND; now_ns < 4 * SECOND; now_ns += SECOND)
        span_file_drain(&file, now_ns, (struct span_sink){taken, use_written_span});
    span_file_fini(&file);
}

static void fuzz_command(struct random *random)
{
    static const char *const pieces[] = {"--",  "token", "=", ":", " ", "\"",      "'",      "\\",
                                         "://", "@",     "/", "&", "a", "bearer ", "basic ", ""};
    struct buffer arguments = {0}, command = {0};
    for (size_t count = random_below(random, 12); count; count--) {
        const char *piece = pieces[random_below(random, COUNT_OF(pieces))];
        buffer_append(&arguments, piece, strlen(piece) + !*piece);
    }
    command_line_redact(&arguments, buffer_text(&arguments), &command);
    redact_name(buffer_text(&arguments), &command);
    redact_prose(buffer_text(&arguments), strlen(buffer_text(&arguments)), &command);
    assert(strlen(buffer_text(&command)) == command.size);
    buffer_fini(&arguments);
    buffer_fini(&command);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static void fuzz_source(struct random *random)
{
    static const char *const pieces[] = {"f", "'", "\"", "'''", "{", "}", "[",   "]",
                                         ":", ",", "\\", "\n",  "#", " ", "key", "long_word"};
    struct buffer source = {0}, masked = {0};
    for (size_t count = random_below(random, 30); count; count--)
        buffer_append_text(&source, pieces[random_below(random, COUNT_OF(pieces))]);
    literals_mask(buffer_text(&source), &masked);
    assert(count_lines(buffer_text(&masked)) == count_lines(buffer_text(&source)));
    buffer_fini(&source);
    buffer_fini(&masked);
}

int main(int argc, char **argv)
{
    struct buffer program = {0};
    int fd = memfd_create("program", 0);
    if (argc != 3 || !file_read("/proc/self/exe", 64 * MIB, &program) ||
        write(fd, program.bytes, program.size) != (ssize_t)program.size)
        return EXIT_USAGE;
    struct random random = {strtoull(argv[1], NULL, 10)};
    long rounds = strtol(argv[2], NULL, 10), found = 0, accepted = 0, spans = 0;
    for (long round = 0; round < rounds; round++) {
        fuzz_lines(&random);
        found += fuzz_elf(&random, fd, &program);
        accepted += fuzz_batch(&random);
        fuzz_command(&random);
        fuzz_source(&random);
        if (round % 16 == 0)
            fuzz_spans(&random, &spans);
    }
    buffer_fini(&program);
    printf("of %ld: %ld sections found, %ld batches accepted, %ld spans\n", rounds, found, accepted,
           spans);
    // Damage that always or never matters would test nothing.
    return found > 0 && found < rounds && accepted > 0 && accepted < rounds && spans > 0
               ? EXIT_DONE
               : EXIT_FAILED;
}
