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

// Checks of one name and result that have the same cure.
struct group {
    const cJSON *first[NODES_NAMED];
    size_t count;
};
typedef ARRAY(struct group) group_list;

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

static void gather(const cJSON *checks, int result, group_list *groups)
{
    struct map places = {0}; // in `groups`, + 1
    const cJSON *check;
    cJSON_ArrayForEach(check, checks) {
        if (!has_result(check, result))
            continue;
        const char *name = json_text(check, "name"), *cure = json_text(check, "cure");
        bool is_here = !*json_text(check, "node");
        uint64_t key = hash_bytes(hash_bytes(is_here, name, strlen(name)), cure, strlen(cure));
        if (is_here || !map_get(&places, key)) {
            array_push(groups, (struct group){0});
            map_put(&places, key, groups->count);
        }
        struct group *group = &groups->items[map_get(&places, key) - 1];
        if (group->count < NODES_NAMED)
            group->first[group->count] = check;
        group->count++;
    }
    map_fini(&places);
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
        gather(checks, result, &groups);
        for (size_t i = 0; i < MIN(groups.count, MAX_GROUPS_SHOWN); i++)
            print_group(&groups.items[i], stream);
        if (groups.count > MAX_GROUPS_SHOWN)
            fprintf(stream, "%-8s %zu more; --json lists them all\n", results[result],
                    groups.count - MAX_GROUPS_SHOWN);
        array_fini(&groups);
    }
}
