#include "export/gzip.h"

#include "common/base.h"

#include <stdlib.h>
#include <zlib.h>

#define WITH_GZIP_HEADER 16
#define LEVEL 4
#define MEMORY_LEVEL 8

struct gzip {
    z_stream state;
    FILE *stream;
};

static void pump(struct gzip *gzip, int flush)
{
    do {
        uint8_t chunk[16 * KIB];
        gzip->state.next_out = chunk;
        gzip->state.avail_out = sizeof chunk;
        deflate(&gzip->state, flush);
        fwrite(chunk, 1, sizeof chunk - gzip->state.avail_out, gzip->stream);
    } while (!gzip->state.avail_out);
    gzip->state.next_out = NULL;
}

static ssize_t write_bytes(void *context, const char *bytes, size_t size)
{
    struct gzip *gzip = context;
    gzip->state.next_in = (Bytef *)bytes;
    gzip->state.avail_in = size;
    pump(gzip, Z_NO_FLUSH);
    return (ssize_t)size;
}

static int finish(void *context)
{
    struct gzip *gzip = context;
    pump(gzip, Z_FINISH);
    deflateEnd(&gzip->state);
    free(gzip);
    return 0;
}

FILE *gzip_open(FILE *stream)
{
    struct gzip *gzip = NEW(struct gzip);
    gzip->stream = stream;
    if (deflateInit2(&gzip->state, LEVEL, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort(); // out of memory
    return fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_bytes, .close = finish});
}
