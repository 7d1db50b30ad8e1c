// Prints what the page of a run would read, in gzip, if it had only so many bytes.
//
// usage: print_dataset RUN BYTES
#include "common/log.h"
#include "export/page/dataset.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_USAGE;
    struct dataset_request request = {.parts = ~0U, SIZE_MAX, strtoull(argv[2], NULL, 10)};
    struct profile profile;
    struct buffer compressed = {0};
    struct error error;
    bool is_read = profile_open(&profile, argv[1], SELECT_EVERYTHING, &error) &&
                   dataset_write(&profile, request, &compressed, &error);
    if (is_read)
        fwrite(compressed.bytes, 1, compressed.size, stdout);
    else
        log_line("%s", error.text);
    buffer_fini(&compressed);
    profile_fini(&profile);
    return is_read ? EXIT_DONE : EXIT_FAILED;
}
