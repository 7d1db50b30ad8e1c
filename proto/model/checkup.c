#include "model/checkup.h"

#include "common/clock.h"
#include "common/text.h"
#include "wire/message.h"

#include <assert.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FULL_DISK_BYTES (16 * MIB)
#define MAX_CLOCK_OFFSET_NS SECOND

void checkup_init(struct checkup *checkup)
{
    *checkup = (struct checkup){.message = WIRE__CHECKUP__INIT};
    checkup->message.checks = checkup->checks;
    checkup->message.version = PROFCOORD_VERSION;
}

void checkup_fini(struct checkup *checkup)
{
    arena_fini(&checkup->arena);
}

Wire__Checkup *checkup_finish(struct checkup *checkup)
{
    checkup->message.real_ns = clock_real_ns();
    return &checkup->message;
}

void checkup_add(struct checkup *checkup, const char *name, Wire__Checkup__Result result,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = arena_vformat(&checkup->arena, format, arguments);
    va_end(arguments);
    Wire__Checkup__Check *check =
        message_create(&wire__checkup__check__descriptor, &checkup->arena);
    check->name = (char *)name;
    check->result = result;
    check->message = message;
    assert(checkup->message.n_checks < MAX_CHECKS);
    checkup->checks[checkup->message.n_checks++] = check;
}

void checkup_cure(struct checkup *checkup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    checkup->checks[checkup->message.n_checks - 1]->cure =
        arena_vformat(&checkup->arena, format, arguments);
    va_end(arguments);
}

const char *checkup_quote(struct checkup *checkup, const char *word)
{
    struct buffer text = {0};
    text_append_shell_word(&text, word);
    const char *quoted = arena_text(&checkup->arena, buffer_text(&text));
    buffer_fini(&text);
    return quoted;
}

void checkup_add_disk(struct checkup *checkup, const char *name, const char *folder,
                      uint64_t wanted_bytes, const char *flag)
{
    struct statvfs disk;
    const char *quoted = checkup_quote(checkup, folder);
    if (access(folder, W_OK | X_OK) != 0 || statvfs(folder, &disk) != 0) {
        checkup_add(checkup, name, CHECK_FAILED,
                    "cannot write in %s: %m; mend that, or choose another folder with %s", folder,
                    flag);
        checkup_cure(checkup, "sudo install -d -o %u -- %s", getuid(), quoted);
        return;
    }
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (free_bytes >= MAX(wanted_bytes, FULL_DISK_BYTES)) {
        checkup_add(checkup, name, CHECK_OK, "%s has %.1f GiB free", folder,
                    (double)free_bytes / (1024 * MIB));
        return;
    }
    checkup_add(checkup, name, free_bytes < FULL_DISK_BYTES ? CHECK_FAILED : CHECK_WARNING,
                "%s has %.0f MiB free, and may need %.0f; delete some of what this lists, or "
                "choose another disk with %s",
                folder, (double)free_bytes / MIB, (double)MAX(wanted_bytes, FULL_DISK_BYTES) / MIB,
                flag);
    checkup_cure(checkup, "sudo du -xh -d 2 \"$(stat -c %%m -- %s)\" | sort -h | tail", quoted);
}

// The message's time on its way is unknown, so only a difference that it cannot explain counts.
void checkup_compare_clock(struct checkup *checkup, const Wire__Checkup *other, const char *who,
                           const char *us, int64_t asked_real_ns)
{
    double ahead = seconds_from_ns(other->real_ns) - seconds_from_ns(clock_real_ns());
    double behind = seconds_from_ns(asked_real_ns) - seconds_from_ns(other->real_ns);
    if (MAX(ahead, behind) < seconds_from_ns(MAX_CLOCK_OFFSET_NS)) {
        checkup_add(checkup, "clock", CHECK_OK, "%s's agrees with %s's", who, us);
        return;
    }
    checkup_add(checkup, "clock", CHECK_WARNING,
                "%s's is %.0f s %s %s's; samples are still placed right, but times of day and "
                "Ray's events may not be",
                who, MAX(ahead, behind), ahead > behind ? "ahead of" : "behind", us);
    checkup_cure(checkup, "sudo timedatectl set-ntp true");
}

void checkup_compare_version(struct checkup *checkup, const Wire__Checkup *other, const char *who,
                             const char *us)
{
    if (text_equal(other->version, PROFCOORD_VERSION)) {
        checkup_add(checkup, "version", CHECK_OK, "%s and %s are both " PROFCOORD_VERSION, who, us);
        return;
    }
    checkup_add(checkup, "version", CHECK_WARNING,
                "%s is %.40s and %s " PROFCOORD_VERSION ", so one lacks the other's new features",
                who, other->version, us);
    checkup_cure(checkup, UPGRADE_COMMAND);
}
