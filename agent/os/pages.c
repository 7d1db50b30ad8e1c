#include "os/pages.h"

#include "common/text.h"
#include "os/procfs.h"

#include <errno.h>
#include <unistd.h>

#define MAX_SMAPS_SIZE (128 * MIB)
#define GROUP_PAGES 512
#define READ_AHEAD_PAGES 16
#define NO_PAGE UINT64_MAX

// In an entry of /proc/PID/pagemap.
#define IS_PRESENT (UINT64_C(1) << 63)
#define IS_SWAPPED (UINT64_C(1) << 62)
#define IS_OF_A_FILE (UINT64_C(1) << 61)

static bool is_shared_memory(const char *path)
{
    return text_starts_with(path, "/dev/") || text_starts_with(path, "/memfd:") ||
           text_starts_with(path, "/SYSV") || text_starts_with(path, "[anon_shmem") ||
           text_ends_with(path, " (deleted)");
}

static void add_area(struct pages *pages, struct area area, const char *permissions)
{
    bool is_writable = permissions[1] == 'w', has_file = *area.path == '/';
    if (permissions[0] != 'r' || permissions[3] != 'p' || (!has_file && !is_writable) ||
        text_starts_with(area.path, "/dev/nvidia"))
        return;
    area.kind = text_equal(area.path, "[heap]") ? AREA_MAIN_HEAP
                : !has_file                     ? AREA_ANONYMOUS
                : is_writable                   ? AREA_VARIABLES
                                                : AREA_CONSTANTS;
    array_push(&pages->areas, area);
}

// Each mapping has a line as in /proc/PID/maps, and then lines of figures that end with its flags.
static void parse_smaps(struct pages *pages)
{
    struct area area = {.path = ""};
    char permissions[5] = "", *rest = NULL;
    int64_t resident_bytes = 0;
    struct footprint *sum = &pages->footprint;
    for (char *line = (char *)pages->text.bytes; (line = strtok_r(line, "\n", &rest));
         line = NULL) {
        if (*line < 'A' || *line > 'Z') {
            char *at;
            int path_at = 0;
            area.start = strtoull(line, &at, 16);
            area.end = *at ? strtoull(at + 1, &at, 16) : 0;
            sscanf(at, " %4s %*s %*s %*s %n", permissions, &path_at);
            area.path = at + path_at;
        } else if (text_starts_with(line, "Rss:")) {
            resident_bytes = text_number_after(line, ":") * (int64_t)KIB;
        } else if (text_starts_with(line, "Anonymous:")) {
            area.private_bytes = text_number_after(line, ":") * (int64_t)KIB;
        } else if (text_starts_with(line, "Swap:")) {
            sum->swapped_bytes += text_number_after(line, ":") * (int64_t)KIB;
        } else if (text_starts_with(line, "VmFlags:")) {
            sum->private_bytes += area.private_bytes;
            *(permissions[3] == 's' && is_shared_memory(area.path) ? &sum->shared_bytes
                                                                   : &sum->file_bytes) +=
                resident_bytes - area.private_bytes;
            // The kernel repeats itself when mappings change as it lists them.
            if (!pages->areas.count || area.start >= array_last(&pages->areas)->end)
                add_area(pages, area, permissions);
        }
    }
}

static const struct residency *find_residency(const struct pages *pages, uint64_t number)
{
    uint64_t index = map_get(&pages->residency_indexes, number / GROUP_PAGES);
    return index ? &pages->residencies.items[index - 1] : NULL;
}

static bool was_resident(const struct residency *residency, uint64_t number)
{
    return residency && residency->bits[number % GROUP_PAGES / 64] >> number % 64 & 1;
}

static bool is_private(uint64_t entry)
{
    return (entry & (IS_PRESENT | IS_OF_A_FILE)) == IS_PRESENT;
}

static void note_residency(struct pages *pages, const struct area *area)
{
    uint64_t entries[GROUP_PAGES], scale = getpagesize() / PAGE_BYTES;
    for (uint64_t first = area->start / PAGE_BYTES, end; first < area->end / PAGE_BYTES;
         first = end) {
        end = MIN((first / GROUP_PAGES + 1) * GROUP_PAGES, area->end / PAGE_BYTES);
        size_t size = (end - first) / scale * sizeof *entries;
        if (pread(pages->pagemap_fd, entries, size, (off_t)(first / scale * sizeof *entries)) !=
            (ssize_t)size)
            return;
        bool is_listed = find_residency(pages, first); // and then it is the last
        for (uint64_t number = first; number < end; number++) {
            if (!is_private(entries[(number - first) / scale]))
                continue;
            if (!is_listed) {
                array_push(&pages->residencies, (struct residency){0});
                map_put(&pages->residency_indexes, first / GROUP_PAGES, pages->residencies.count);
            }
            is_listed = true;
            array_last(&pages->residencies)->bits[number % GROUP_PAGES / 64] |= UINT64_C(1)
                                                                                << number % 64;
        }
    }
}

// Advice such as MADV_HUGEPAGE splits a mapping, also in the middle of an allocation.
static void join_areas(struct pages *pages)
{
    size_t kept = 0;
    array_each(area, &pages->areas) {
        struct area *last = kept ? &pages->areas.items[kept - 1] : NULL;
        if (last && last->end == area->start && last->kind == area->kind &&
            area->kind <= AREA_MAIN_HEAP) {
            last->end = area->end;
            last->private_bytes += area->private_bytes;
        } else {
            pages->areas.items[kept++] = *area;
        }
    }
    pages->areas.count = kept;
}

// As it is now; IS_SWAPPED if that cannot be told.
static uint64_t read_entry(const struct pages *pages, uint64_t number)
{
    uint64_t entry, index = number / (getpagesize() / PAGE_BYTES);
    return pread(pages->pagemap_fd, &entry, sizeof entry, (off_t)(index * sizeof entry)) ==
                   sizeof entry
               ? entry
               : IS_SWAPPED;
}

static bool may_read(const struct pages *pages, const struct region *region)
{
    for (uint64_t number = region->address / PAGE_BYTES;
         region->size && number <= (region->address + region->size - 1) / PAGE_BYTES; number++) {
        if (was_resident(find_residency(pages, number), number))
            continue;
        const struct area *area = pages_find_area(pages, number * PAGE_BYTES);
        uint64_t entry = read_entry(pages, number);
        if (!is_private(entry) && (entry & IS_SWAPPED || !area || area->kind < AREA_VARIABLES))
            return false;
    }
    return true;
}

static size_t gather(struct memory *memory, const struct region *regions, size_t count)
{
    const struct pages *pages = (const struct pages *)memory;
    size_t allowed = 0;
    while (allowed < count && may_read(pages, &regions[allowed]))
        allowed++;
    errno = EFAULT;
    return pages->process->gather(pages->process, regions, allowed);
}

bool pages_init(struct pages *pages, pid_t pid, struct memory *process)
{
    *pages = (struct pages){{gather},
                            process,
                            procfs_open(pid, "pagemap"),
                            .cache = allocate(CACHED_PAGES, PAGE_BYTES)};
    pages_forget(pages, 0, UINT64_MAX);
    if (pages->pagemap_fd < 0 || !procfs_read(pid, "smaps", MAX_SMAPS_SIZE, &pages->text))
        return false;
    buffer_append_text(&pages->text, "\n");
    parse_smaps(pages);
    array_each(area, &pages->areas)
        if (area->private_bytes)
            note_residency(pages, area);
    join_areas(pages);
    return true;
}

void pages_fini(struct pages *pages)
{
    if (pages->pagemap_fd >= 0)
        close(pages->pagemap_fd);
    buffer_fini(&pages->text);
    array_fini(&pages->areas);
    array_fini(&pages->residencies);
    map_fini(&pages->residency_indexes);
    free(pages->cache);
}

uint64_t pages_resident_bytes(const struct pages *pages, remote_address start, uint64_t size)
{
    uint64_t bytes = 0;
    for (remote_address end = start + size, next; start < end; start = next) {
        const struct residency *residency = find_residency(pages, start / PAGE_BYTES);
        next = MIN((start | ((uint64_t)GROUP_PAGES * PAGE_BYTES - 1)) + 1, end);
        for (remote_address page_end; residency && start < next; start = page_end) {
            page_end = MIN((start | (PAGE_BYTES - 1)) + 1, next);
            bytes += was_resident(residency, start / PAGE_BYTES) ? page_end - start : 0;
        }
    }
    return bytes;
}

remote_address pages_find_resident(const struct pages *pages, remote_address start,
                                   remote_address end)
{
    for (uint64_t number = start / PAGE_BYTES; number < end / PAGE_BYTES;) {
        const struct residency *residency = find_residency(pages, number);
        if (was_resident(residency, number))
            return number * PAGE_BYTES;
        number = residency ? number + 1 : (number / GROUP_PAGES + 1) * GROUP_PAGES;
    }
    return end;
}

static int by_address(const void *key, const void *item)
{
    remote_address address = *(const remote_address *)key;
    const struct area *area = item;
    return address < area->start ? -1 : address >= area->end;
}

const struct area *pages_find_area(const struct pages *pages, remote_address address)
{
    return pages->areas.count ? bsearch(&address, pages->areas.items, pages->areas.count,
                                        sizeof(struct area), by_address)
                              : NULL;
}

// A search mostly jumps about, and then any page that is read ahead is wasted. So only a load that
// goes on from a recent one takes more than a page, and twice as many each time.
static size_t count_worth_reading(const struct pages *pages, uint64_t number)
{
    const struct page_load *loads = pages->recent_loads;
    for (size_t i = 0; i < COUNT_OF(pages->recent_loads); i++)
        if (loads[i].end == number)
            return MIN(2 * loads[i].wanted, READ_AHEAD_PAGES);
    return 1;
}

void pages_load(struct pages *pages, uint64_t number)
{
    const struct residency *residency = find_residency(pages, number);
    size_t line = number % CACHED_PAGES, count = 1, wanted = count_worth_reading(pages, number);
    while (count < wanted && (number + count) % READ_AHEAD_PAGES &&
           was_resident(residency, number + count) && pages->cached[line + count] != number + count)
        count++;
    pages->recent_loads[pages->loads++ % COUNT_OF(pages->recent_loads)] =
        (struct page_load){number + count, wanted};
    uint8_t *copy = pages->cache + line * PAGE_BYTES;
    bool is_there = was_resident(residency, number) || is_private(read_entry(pages, number));
    if (!is_there || !memory_read(pages->process, number * PAGE_BYTES, count * PAGE_BYTES, copy))
        memset(copy, 0, count * PAGE_BYTES);
    for (size_t i = 0; i < count; i++)
        pages->cached[line + i] = number + i;
}

void pages_forget(struct pages *pages, remote_address start, uint64_t size)
{
    uint64_t count = MIN(size / PAGE_BYTES + 2, CACHED_PAGES);
    for (uint64_t i = 0; i < count; i++)
        pages->cached[(start / PAGE_BYTES + i) % CACHED_PAGES] = NO_PAGE;
}
