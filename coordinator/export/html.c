// The page, in one file that needs nothing else.
#include "export/dataset.h"

#include <sodium.h>
#include <string.h>

#define DATA_MARK "@DATA@"
#define MAX_ROWS 600000
#define MAX_BYTES (7 * 1000 * 1000) // which base64 makes a third larger

static const char page[] = {
#include "page.html.inc"
};

// In base64 no name or source text can end the element that holds it.
void html_write(const struct buffer *compressed, FILE *stream)
{
    const char *mark = strstr(page, DATA_MARK);
    fwrite(page, 1, mark - page, stream);
    if (compressed) {
        size_t size = sodium_base64_encoded_len(compressed->size, sodium_base64_VARIANT_ORIGINAL);
        char *text = allocate(size, 1);
        fputs(sodium_bin2base64(text, size, compressed->bytes, compressed->size,
                                sodium_base64_VARIANT_ORIGINAL),
              stream);
        free(text);
    }
    fputs(mark + strlen(DATA_MARK), stream);
}

bool export_html(struct profile *profile, const struct export_options *options, FILE *stream,
                 struct error *error)
{
    struct buffer compressed = {0};
    struct dataset_limits limits = {MAX_ROWS, MAX_BYTES}, none = {SIZE_MAX, SIZE_MAX};
    bool is_sound = dataset_write(profile, options->is_full ? none : limits, &compressed,
                                  options->summary, error);
    if (is_sound)
        html_write(&compressed, stream);
    buffer_fini(&compressed);
    return is_sound;
}
