#include "native/symbols.h"

#include "common/file.h"
#include "common/map.h"
#include "native/demangle.h"
#include "os/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define MAX_TABLES 128
#define MAX_FUNCTIONS_KEPT (4 * 1000 * 1000) // of 16 bytes
#define MAX_ALIASES 8
#define DEBUG_FOLDER "/usr/lib/debug/.build-id"

// The names stay in the file: PyTorch's are 100 MB.
struct symbol_table {
    uint64_t inode, identity;
    int fd;
    struct elf_functions functions;
};

static void destroy_table(struct symbol_table *table)
{
    if (table->fd >= 0)
        close(table->fd);
    array_fini(&table->functions.list);
    free(table);
}

void symbols_fini(struct symbols *symbols)
{
    array_each(table, &symbols->tables)
        destroy_table(*table);
    array_fini(&symbols->tables);
}

static int open_if_same(const char *path, const struct library *library)
{
    uint8_t start[IDENTITY_SIZE];
    int fd = file_open_regular(AT_FDCWD, path);
    if (fd < 0 || (pread(fd, start, sizeof start, 0) == sizeof start &&
                   hash_bytes(0, start, sizeof start) == library->identity))
        return fd;
    close(fd);
    return -1;
}

// The first way needs privilege, and the second reaches only the program, but both find a file that
// was deleted or replaced. The last is for a process that has changed its root.
static int open_library(pid_t pid, const struct library *library)
{
    char paths[3][PATH_MAX];
    snprintf(paths[0], PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, library->start,
             library->end);
    snprintf(paths[1], PATH_MAX, "/proc/%d/exe", pid);
    snprintf(paths[2], PATH_MAX, "/proc/%d/root%s", pid, library->path);
    int fd = -1;
    for (size_t i = 0; fd < 0 && i <= COUNT_OF(paths); i++)
        fd = open_if_same(i < COUNT_OF(paths) ? paths[i] : library->path, library);
    return fd;
}

static int open_debug_file(pid_t root_pid, struct build_id wanted)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/root" DEBUG_FOLDER "/%.2s/%s.debug", root_pid,
             wanted.text, wanted.text + 2);
    int fd = *wanted.text ? file_open_regular(AT_FDCWD, path) : -1;
    if (fd < 0 || strcmp(elf_file_read_build_id(fd).text, wanted.text) == 0)
        return fd;
    close(fd);
    return -1;
}

static struct symbol_table *load_table(pid_t pid, const struct library *library)
{
    struct symbol_table *table = NEW(struct symbol_table);
    *table =
        (struct symbol_table){library->inode, library->identity, .fd = open_library(pid, library)};
    if (table->fd < 0)
        return table;
    struct build_id id = elf_file_read_build_id(table->fd);
    int debug_fd = open_debug_file(pid, id);
    debug_fd = debug_fd < 0 ? open_debug_file(getpid(), id) : debug_fd;
    if (debug_fd >= 0)
        elf_file_read_functions(debug_fd, &table->functions);
    if (table->functions.list.count) {
        close(table->fd);
        table->fd = debug_fd;
        return table;
    }
    if (debug_fd >= 0)
        close(debug_fd);
    elf_file_read_functions(table->fd, &table->functions);
    return table;
}

static void drop_unused(struct symbols *symbols)
{
    size_t functions = 0;
    array_each(table, &symbols->tables)
        functions += (*table)->functions.list.count;
    while (symbols->tables.count > MAX_TABLES ||
           (symbols->tables.count > 1 && functions > MAX_FUNCTIONS_KEPT)) {
        functions -= (*array_last(&symbols->tables))->functions.list.count;
        destroy_table(symbols->tables.items[--symbols->tables.count]);
    }
}

static const struct symbol_table *find_table(struct symbols *symbols, pid_t pid,
                                             const struct library *library)
{
    size_t at = 0;
    while (at < symbols->tables.count && (symbols->tables.items[at]->inode != library->inode ||
                                          symbols->tables.items[at]->identity != library->identity))
        at++;
    if (at == symbols->tables.count)
        array_push(&symbols->tables, load_table(pid, library));
    struct symbol_table *table = symbols->tables.items[at];
    memmove(symbols->tables.items + 1, symbols->tables.items, at * sizeof table);
    symbols->tables.items[0] = table;
    drop_unused(symbols);
    return table;
}

static size_t count_up_to(const struct elf_functions *functions, uint64_t address)
{
    size_t low = 0, high = functions->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (functions->list.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool symbols_find(struct symbols *symbols, pid_t pid, const struct library *library,
                  remote_address address, remote_address start, struct buffer *name)
{
    if (!library->identity)
        return false;
    const struct symbol_table *table = find_table(symbols, pid, library);
    const struct elf_function *all = table->functions.list.items;
    uint64_t offset = address - library->image.bias;
    size_t count = count_up_to(&table->functions, offset);

    // Of "__libc_malloc" and "malloc", the shorter is the one that people know.
    char best[MAX_SYMBOL_SIZE + 1] = "", alias[sizeof best];
    for (size_t i = count;
         i-- > 0 && count - i <= MAX_ALIASES && all[i].address == all[count - 1].address;) {
        if (offset - all[i].address >= all[i].size && all[i].address != start - library->image.bias)
            continue;
        ssize_t size =
            pread(table->fd, alias, MAX_SYMBOL_SIZE, table->functions.names + all[i].name);
        alias[MAX(size, 0)] = 0;
        if (*alias && (!*best || strcspn(alias, "@") < strcspn(best, "@")))
            memcpy(best, alias, sizeof best);
    }
    if (*best)
        demangle(best, name);
    return *best;
}
