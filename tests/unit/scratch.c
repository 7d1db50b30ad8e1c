#include "scratch.h"

#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

struct scratch scratch_create(void)
{
    struct scratch scratch = {"/dev/shm/profcoord-XXXXXX"};
    assert_non_null(mkdtemp(scratch.path));
    return scratch;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_remove(const struct scratch *scratch)
{
    assert_int_equal(nftw(scratch->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}
