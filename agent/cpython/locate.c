#include "cpython/locate.h"

#include "common/file.h"
#include "common/text.h"
#include "os/access.h"
#include "os/elf_file.h"
#include "os/elf_image.h"
#include "os/maps.h"
#include "os/procfs.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <unistd.h>

#define MAX_DATA_SIZE (16 * MIB)
#define MAX_BANNER_LENGTH 250

// Reads the start of sys.version, such as "3.8.20 (default, ...) [GCC 13.3.0]", as a
// PY_VERSION_HEX.
static uint32_t parse_banner(const char *text)
{
    uint32_t version = 0;
    char *next = (char *)text;
    for (int shift = 24; shift; shift -= 8) {
        if (!isdigit(*next))
            return 0;
        version |= (strtoul(next, &next, 10) & 0xff) << shift;
        if (shift > 8 && *next++ != '.')
            return 0;
    }
    if (strnlen(text, MAX_BANNER_LENGTH) == MAX_BANNER_LENGTH || !strchr(next, '(') ||
        !(strstr(next, "[GCC") || strstr(next, "[Clang")))
        return 0;
    uint32_t stage = *next == 'a' ? 0xa : *next == 'b' ? 0xb : *next == 'r' ? 0xc : 0;
    return stage ? version | stage << 4 | (strtoul(next + 1 + (stage == 0xc), NULL, 10) & 0xf)
                 : version | 0xf0;
}

// Before 3.11 the version is only in a static buffer, which start-up fills.
static uint32_t search_for_banner(const struct elf_image *image)
{
    size_t size = MIN(image->data_size, MAX_DATA_SIZE);
    char *data = allocate(size + 1, 1);
    uint32_t version = 0;
    if (memory_read(image->memory, image->data, size, data))
        for (size_t at = 0; at < size && !version; at++)
            if ((data[at] == '2' || data[at] == '3') && data[at + 1] == '.')
                version = parse_banner(data + at);
    free(data);
    return version;
}

static uint32_t find_version(const struct elf_image *image, remote_address runtime)
{
    remote_address constant = elf_image_find(image, "Py_Version");
    uint32_t version = constant ? (uint32_t)memory_word(image->memory, constant)
                                : layout_published_version(image->memory, runtime);
    return version ? version : search_for_banner(image);
}

static uint64_t size_of_instances(const struct elf_image *image, const struct python *python,
                                  const char *type)
{
    return python_field(python, elf_image_find(image, type), python->layout.type_basic_size);
}

// A version's number does not fix its layout: Py_TRACE_REFS and forks of CPython add fields. The
// interpreter's own types say how large its structs are.
static bool fits_layout(const struct elf_image *image, const struct python *python)
{
    const struct layout *layout = &python->layout;
    uint64_t code_size = size_of_instances(image, python, "PyCode_Type"),
             frame_size = size_of_instances(image, python, "PyFrame_Type");
    return !elf_image_find(image, "PyCode_Type") ||
           (code_size == (uint64_t)layout->code_size &&
            (layout->frame_locals == ABSENT ||
             frame_size == layout->frame_locals + sizeof(void *)));
}

enum location python_locate_in_image(struct memory *memory, remote_address start,
                                     uint64_t runtime_section, struct python *python,
                                     struct error *problem)
{
    struct elf_image image;
    if (!elf_image_open(memory, start, &image))
        return PYTHON_ABSENT;
    *python = (struct python){.memory = memory, .runtime = elf_image_find(&image, "_PyRuntime")};
    if (!python->runtime && runtime_section)
        python->runtime = image.bias + runtime_section;
    if (!python->runtime && !elf_image_find(&image, "Py_GetVersion"))
        return PYTHON_ABSENT;

    uint32_t version = find_version(&image, python->runtime);
    if (!version)
        return PYTHON_STARTING;
    python->version = version_format(version, false);
    if (!layout_select(memory, python->runtime, version, &python->layout, problem))
        return PYTHON_UNREADABLE;
    python->version = version_format(version, python->layout.is_free_threaded);
    python->is_debug = elf_image_find(&image, "_Py_NegativeRefcount");
    if (!python_field(python, python->runtime, python->layout.runtime_interpreters))
        return PYTHON_STARTING;
    if (fits_layout(&image, python))
        return PYTHON_FOUND;
    error_format(problem,
                 "this build of Python %s has objects of other sizes than CPython's, as with "
                 "--with-trace-refs or in a fork of it; use a standard build",
                 python->version.text);
    return PYTHON_UNREADABLE;
}

// A program that embeds Python need not export its symbols.
static uint64_t find_runtime_section(pid_t pid)
{
    int fd = procfs_open(pid, "exe");
    if (fd < 0)
        return 0;
    uint64_t address = elf_file_find_section(fd, ".PyRuntime");
    close(fd);
    return address;
}

static bool is_named_python(const char *path)
{
    const char *name = path_basename(path);
    return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
           text_starts_with(name, "ray::");
}

// When its memory is closed to us, only a name can say that a process is worth a complaint.
static enum location refuse(pid_t pid, const struct maps *maps, struct error *problem)
{
    if (errno != EACCES && errno != EPERM)
        return PYTHON_ABSENT;
    struct buffer command = {0};
    bool is_python =
        procfs_read(pid, "cmdline", PATH_MAX, &command) && is_named_python(buffer_text(&command));
    buffer_fini(&command);
    array_each(file, &maps->files)
        is_python |= is_named_python(file->path);
    if (is_python)
        access_explain(pid, problem);
    return is_python ? PYTHON_UNREADABLE : PYTHON_ABSENT;
}

static const char *name_other_implementation(const char *path)
{
    const char *name = path_basename(path);
    return text_starts_with(name, "libpypy")       ? "PyPy"
           : text_starts_with(name, "libpythonvm") ? "GraalPy"
                                                   : NULL;
}

// For a file with Python's name, in which no interpreter was found. False if it has none.
static bool explain_absence(struct memory *memory, remote_address start, struct error *problem)
{
    uint8_t identity[EI_NIDENT];
    struct elf_image image;
    uint32_t version = elf_image_open(memory, start, &image) ? search_for_banner(&image) : 0;
    bool is_narrow = memory_read(memory, start, sizeof identity, identity) &&
                     memcmp(identity, ELFMAG, SELFMAG) == 0 && identity[EI_CLASS] == ELFCLASS32;
    if (is_narrow)
        error_format(problem, "32-bit Python is not supported; use a 64-bit build");
    else if (version)
        error_format(problem,
                     "this Python %s exports none of its symbols; link it with -rdynamic, or use "
                     "3.10 or later",
                     version_format(version, false).text);
    return is_narrow || version;
}

static enum location search_files(pid_t pid, const struct maps *maps, struct memory *memory,
                                  struct python *python, struct error *problem)
{
    enum location best = PYTHON_ABSENT;
    array_each(file, &maps->files) {
        const char *other = name_other_implementation(file->path);
        if (other) {
            error_format(problem, "%s is not supported; this agent reads CPython", other);
            return PYTHON_UNREADABLE;
        }
        if (!file->is_program && !is_named_python(file->path))
            continue;
        uint64_t section = file->is_program ? find_runtime_section(pid) : 0;
        enum location found = python_locate_in_image(memory, file->start, section, python, problem);
        if (found >= PYTHON_UNREADABLE)
            return found;
        best = MAX(best, found);
    }
    array_each(file, &maps->files)
        if (best == PYTHON_ABSENT && is_named_python(file->path) &&
            explain_absence(memory, file->start, problem))
            return PYTHON_UNREADABLE;
    return best;
}

enum location python_locate(pid_t pid, struct process_memory *memory, struct python *python,
                            struct error *problem)
{
    *python = (struct python){0};
    struct maps maps;
    enum location location = PYTHON_ABSENT;
    if (!maps_read(pid, &maps) ||
        (maps.files.count && !process_memory_open(memory, pid, maps.files.items[0].start)))
        location = refuse(pid, &maps, problem);
    else
        location = search_files(pid, &maps, &memory->memory, python, problem);
    maps_fini(&maps);
    return location;
}
