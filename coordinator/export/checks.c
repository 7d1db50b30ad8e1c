#include "export/checks.h"

#include "common/array.h"
#include "common/map.h"
#include "common/text.h"
#include "model/checkup.h"
#include "json/json.h"

#include <string.h>

#define MAX_TEXT_SIZE (2 * KIB)
#define MAX_GROUPS_SHOWN 50
#define NODES_NAMED 3

static const char *const results[] = {"ok", "warning", "failed"};

// Checks of one name and result that have the same cure, or without one the same message.
struct group {
    const cJSON *first[NODES_NAMED];
    size_t count;
};
typedef ARRAY(struct group *) group_list;

static void add_text(cJSON *check, const char *field, const char *text)
{
    char printable[MAX_TEXT_SIZE];
    text_copy_printable(printable, sizeof printable, text);
    cJSON_AddStringToObject(check, field, printable);
}

void checks_add(cJSON *checks, const char *node, const Wire__Checkup *checkup)
{
    for (size_t i = 0; i < MIN(checkup->n_checks, MAX_CHECKS); i++) {
        const Wire__Checkup__Check *from = checkup->checks[i];
        cJSON *check = json_add_object(checks);
        add_text(check, "node", node);
        add_text(check, "name", from->name);
        add_text(check, "result", results[MIN((unsigned)from->result, CHECK_FAILED)]);
        add_text(check, "message", from->message);
        add_text(check, "cure", from->cure);
    }
}

static bool has_result(const cJSON *check, int result)
{
    return text_equal(json_text(check, "result"), results[result]);
}

bool checks_have_failure(const cJSON *checks)
{
    const cJSON *check;
    cJSON_ArrayForEach(check, checks)
        if (has_result(check, CHECK_FAILED))
            return true;
    return false;
}

static uint64_t key_of(const cJSON *check)
{
    const char *name = json_text(check, "name"), *cure = json_text(check, "cure");
    const char *text = *cure || has_result(check, CHECK_OK) ? cure : json_text(check, "message");
    return hash_bytes(hash_bytes(0, name, strlen(name)), text, strlen(text));
}

// This machine's own checks stand alone.
static void gather(const cJSON *checks, int result, struct arena *arena, group_list *groups)
{
    struct map by_key = {0};
    const cJSON *check;
    cJSON_ArrayForEach(check, checks) {
        if (!has_result(check, result))
            continue;
        bool is_here = !*json_text(check, "node");
        struct group *group = is_here ? NULL : map_get_pointer(&by_key, key_of(check));
        if (!group) {
            group = ARENA_NEW(arena, struct group, 1);
            array_push(groups, group);
        }
        if (!is_here)
            map_put_pointer(&by_key, key_of(check), group);
        if (group->count < NODES_NAMED)
            group->first[group->count] = check;
        group->count++;
    }
    map_fini(&by_key);
}

static void print_group(const struct group *group, FILE *stream)
{
    const cJSON *check = group->first[0];
    const char *node = json_text(check, "node"), *cure = json_text(check, "cure");
    fprintf(stream, "%-8s %-12s", json_text(check, "result"), json_text(check, "name"));
    if (group->count > 1 && has_result(check, CHECK_OK)) {
        fprintf(stream, "on %zu nodes\n", group->count);
        return;
    }
    fprintf(stream, "%s%s%s\n", node, *node ? ": " : "", json_text(check, "message"));
    for (size_t i = 1; i < MIN(group->count, NODES_NAMED); i++)
        fprintf(stream, "%s%s", i == 1 ? "  Also on " : ", ", json_text(group->first[i], "node"));
    if (group->count > NODES_NAMED)
        fprintf(stream, " and %zu more", group->count - NODES_NAMED);
    if (group->count > 1)
        fputs(".\n", stream);
    if (*cure)
        fprintf(stream, "%s\n    %s\n\n", *node ? "  There, run:" : "  Run:", cure);
}

void checks_print(const cJSON *checks, FILE *stream)
{
    for (int result = CHECK_FAILED; result >= CHECK_OK; result--) {
        group_list groups = {0};
        struct arena arena = {0};
        gather(checks, result, &arena, &groups);
        for (size_t i = 0; i < MIN(groups.count, MAX_GROUPS_SHOWN); i++)
            print_group(groups.items[i], stream);
        if (groups.count > MAX_GROUPS_SHOWN)
            fprintf(stream, "%-8s %zu more; --json lists them all\n", results[result],
                    groups.count - MAX_GROUPS_SHOWN);
        array_fini(&groups);
        arena_fini(&arena);
    }
}
