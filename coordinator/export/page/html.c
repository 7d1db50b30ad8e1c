#include "export/page/html.h"

#include <sodium.h>
#include <string.h>

#define DATA_MARK "@DATA@"
#define SAVED_PARTS (2 * PART_AMOUNTS - 1)
#define MAX_ROWS 600000
#define MAX_BYTES (7 * 1000 * 1000) // which base64 makes a third larger

static const char page[] = {
#include "page.html.inc"
};

static void write_page(const char *data, FILE *stream)
{
    const char *mark = strstr(page, DATA_MARK);
    fwrite(page, 1, mark - page, stream);
    fputs(data, stream);
    fputs(mark + strlen(DATA_MARK), stream);
}

void html_write_served(bool has_two_runs, FILE *stream)
{
    write_page(has_two_runs ? "two runs" : "one run", stream);
}

// In base64 no name or source text can end the element that holds it.
static bool write_saved(struct profile *profile, struct dataset_request request, FILE *stream,
                        struct error *error)
{
    struct buffer compressed = {0};
    bool is_sound = dataset_write(profile, request, &compressed, error);
    if (is_sound) {
        size_t size = sodium_base64_encoded_len(compressed.size, sodium_base64_VARIANT_ORIGINAL);
        char *text = allocate(size, 1);
        write_page(sodium_bin2base64(text, size, compressed.bytes, compressed.size,
                                     sodium_base64_VARIANT_ORIGINAL),
                   stream);
        free(text);
    }
    buffer_fini(&compressed);
    return is_sound;
}

bool html_write_comparison(struct comparison *comparison, FILE *stream, struct error *error)
{
    return write_saved(
        comparison->sides[AFTER].stats.profile,
        (struct dataset_request){SAVED_PARTS, MAX_ROWS, MAX_BYTES, .comparison = comparison},
        stream, error);
}

bool export_html(struct profile *profile, const struct export_options *options, FILE *stream,
                 struct error *error)
{
    struct dataset_request request = {SAVED_PARTS, options->is_full ? SIZE_MAX : MAX_ROWS,
                                      .max_bytes = options->is_full ? SIZE_MAX : MAX_BYTES,
                                      .findings = options->findings};
    return write_saved(profile, request, stream, error);
}
