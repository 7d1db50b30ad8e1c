#include "model/census.h"

#include "common/text.h"

#include <string.h>

const struct account_name account_names[ACCOUNT_ITEM_COUNT] = {
    {"objects", "Python objects"},
    {"buffers", "their buffers, such as arrays' and tensors' data"},
    {"native", "allocated by C code for itself"},
    {"free", "freed, but kept by the allocator"},
    {"unexplained", "unexplained: threads' stacks, C variables, other allocators"},
    {"files", "files, such as libraries"},
    {"shared", "shared memory, such as Ray's object store"},
};

double census_account(const Wire__Census *census, enum account_item item)
{
    const uint64_t bytes[ACCOUNT_ITEM_COUNT] = {
        census->object_bytes,      census->buffer_bytes, census->native_bytes, census->free_bytes,
        census->unexplained_bytes, census->file_bytes,   census->shared_bytes};
    return (double)bytes[item];
}

double census_private_bytes(const Wire__Census *census)
{
    double bytes = 0;
    for (enum account_item item = 0; item < ACCOUNT_FILES; item++)
        bytes += census_account(census, item);
    return bytes;
}

double census_resident_bytes(const Wire__Census *census)
{
    return census_private_bytes(census) + (double)census->file_bytes + (double)census->shared_bytes;
}

const Wire__Census__Amount *census_find_type(const Wire__Census *census, const char *name)
{
    for (size_t i = 0; i < census->n_types; i++)
        if (text_equal(census->types[i]->name, name))
            return census->types[i];
    return NULL;
}

static bool is_within(const char *path, const char *outer)
{
    return text_starts_with(path, outer) && strchr(".[", path[strlen(outer)]);
}

// The holder with the longest path that includes this one.
static const Wire__Census__Holder *find_nearest(const Wire__Census *census, const char *path)
{
    const Wire__Census__Holder *nearest = NULL;
    for (size_t i = 0; i < census->n_holders; i++)
        if (is_within(path, census->holders[i]->path) &&
            (!nearest || strlen(census->holders[i]->path) > strlen(nearest->path)))
            nearest = census->holders[i];
    return nearest;
}

double census_earlier_bytes(const Wire__Census *earlier, const Wire__Census *later,
                            const Wire__Census__Holder *holder)
{
    double bytes = 0;
    for (size_t i = 0; i < earlier->n_holders; i++)
        if (is_within(earlier->holders[i]->path, holder->path) &&
            find_nearest(later, earlier->holders[i]->path) == holder)
            bytes += (double)earlier->holders[i]->bytes;
    return bytes;
}
