#include "common/machine.h"

#include "common/file.h"
#include "common/map.h"
#include "common/text.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

void machine_identify(struct machine *machine)
{
    *machine = (struct machine){0};
    gethostname(machine->host, sizeof machine->host - 1);
    text_make_printable(machine->host);

    struct buffer text = {0};
    if (file_read("/proc/sys/kernel/random/boot_id", 36, &text))
        text_copy_printable(machine->boot_id, sizeof machine->boot_id, buffer_text(&text));

    machine->fingerprint = hash_bytes(0, machine->boot_id, sizeof machine->boot_id);
    static const char *const namespaces[] = {"/proc/self/ns/pid", "/proc/self/ns/net"};
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        struct stat status = {0};
        stat(namespaces[i], &status);
        machine->fingerprint = hash_mix(machine->fingerprint, status.st_ino);
    }

    // Hosts cloned from one image share a machine-id, and containers often have none, so the name
    // counts too. machine-id(5) asks that the id itself stay on the machine.
    if (!file_read("/etc/machine-id", 32, &text))
        buffer_truncate(&text, 0);
    snprintf(machine->id, sizeof machine->id, "%s-%08" PRIx32, machine->host,
             (uint32_t)hash_bytes(0, buffer_text(&text), text.size));
    buffer_fini(&text);
}
