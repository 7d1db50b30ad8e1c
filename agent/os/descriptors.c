#include "os/descriptors.h"

#include "common/text.h"
#include "os/procfs.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/xattr.h>

#define MAX_TABLE_SIZE (2 * MIB) // 13,000 sockets
#define MAX_OPEN_FILES_SEARCHED 256
#define STATE_LISTENING 0x0a
#define HEX_DIGITS_OF_A_WORD 8

struct socket_row {
    struct socket_end {
        const char *address; // in hexadecimal
        size_t length;
        unsigned long port;
    } local, remote;
    unsigned long state;
    uint64_t inode;
};

static const char *next_field(const char *at)
{
    at += strcspn(at, " \n");
    return at + strspn(at, " ");
}

static struct socket_end parse_end(const char *field)
{
    size_t length = strcspn(field, ": \n");
    return (struct socket_end){field, length,
                               field[length] == ':' ? strtoul(field + length + 1, NULL, 16) : 0};
}

// sl local remote state queues timer retransmits uid timeout inode
static struct socket_row parse_row(const char *line)
{
    const char *fields[10] = {line + strspn(line, " ")};
    for (size_t i = 1; i < COUNT_OF(fields); i++)
        fields[i] = next_field(fields[i - 1]);
    return (struct socket_row){parse_end(fields[1]), parse_end(fields[2]),
                               strtoul(fields[3], NULL, 16), strtoull(fields[9], NULL, 10)};
}

// The kernel prints each word of an address as a number, in the machine's byte order.
static void append_end(struct socket_end end, bool with_port, struct buffer *text)
{
    struct in6_addr address = {0};
    size_t words = MIN(end.length / HEX_DIGITS_OF_A_WORD, 4);
    for (size_t i = 0; i < words; i++) {
        char digits[HEX_DIGITS_OF_A_WORD + 1] = {0};
        memcpy(digits, end.address + i * HEX_DIGITS_OF_A_WORD, HEX_DIGITS_OF_A_WORD);
        address.s6_addr32[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    bool is_mapped = words == 4 && IN6_IS_ADDR_V4MAPPED(&address),
         is_long = words == 4 && !is_mapped;
    char name[INET6_ADDRSTRLEN];
    inet_ntop(is_long ? AF_INET6 : AF_INET, &address.s6_addr32[is_mapped ? 3 : 0], name,
              sizeof name);
    buffer_format(text, is_long && with_port ? "[%s]" : "%s", name);
    if (with_port)
        buffer_format(text, ":%lu", end.port);
}

static bool is_listened_on(const char *table, unsigned long port)
{
    for (const char *line = table; (line = strchr(line, '\n')) && *++line;) {
        struct socket_row row = parse_row(line);
        if (row.state == STATE_LISTENING && row.local.port == port)
            return true;
    }
    return false;
}

void socket_append_peer(const char *table, uint64_t inode, struct buffer *text)
{
    for (const char *line = table; (line = strchr(line, '\n')) && *++line;) {
        struct socket_row row = parse_row(line);
        if (row.inode != inode)
            continue;
        // A caller's port differs each time, and says nothing.
        bool listens = row.state == STATE_LISTENING,
             was_accepted = !listens && is_listened_on(table, row.local.port);
        buffer_append_text(text, listens ? " listening on " : was_accepted ? " from " : " to ");
        append_end(listens ? row.local : row.remote, !was_accepted, text);
        return;
    }
}

bool socket_is_tcp(pid_t pid, const char *name)
{
    char path[64], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
           strstr(protocol, "TCP");
}

void socket_read_table(pid_t pid, struct buffer *table)
{
    struct buffer more = {0};
    if (!procfs_read(pid, "net/tcp", MAX_TABLE_SIZE, table))
        buffer_truncate(table, 0);
    if (procfs_read(pid, "net/tcp6", MAX_TABLE_SIZE, &more))
        buffer_append(table, more.bytes, more.size);
    buffer_append_text(table, "\n");
    buffer_fini(&more);
}

bool process_has_open(pid_t pid, const char *link)
{
    struct buffer paths = {0};
    procfs_open_files(pid, MAX_OPEN_FILES_SEARCHED, &paths);
    bool has = paths.size && memmem(paths.bytes, paths.size, link, strlen(link) + 1);
    buffer_fini(&paths);
    return has;
}
