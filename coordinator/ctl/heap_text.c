#include "ctl/heap_text.h"

#include "common/text.h"
#include "ctl/table.h"
#include "model/census.h"
#include "json/json.h"

#include <math.h>

#define PROCESSES_IN_FULL 2 // of more, the others get a line each
#define MIN_SHARE_OF_A_TYPE 0.15

static const char *describe_count(struct table *table, double count)
{
    return count < 1e4   ? arena_format(&table->texts, "%.0f", count)
           : count < 1e6 ? arena_format(&table->texts, "%.0fk", count / 1e3)
                         : arena_format(&table->texts, "%.1fM", count / 1e6);
}

static void add_figure(struct table *table, bool is_shown, bool has_sign, int decimals,
                       double figure)
{
    if (is_shown)
        table_add_cell(table, has_sign ? "%+.*f" : "%.*f", decimals, figure);
    else
        table_add_cell(table, "%s", "");
}

static void add_size(struct table *table, double bytes, double change, bool has_change)
{
    table_add_cell(table, "%.1f", bytes / MIB);
    if (has_change)
        add_figure(table, fabs(change) >= MIB / 20.0, true, 1, change / MIB);
}

static void begin_table(struct table *table, bool has_change)
{
    putchar('\n');
    table_add_column(table, "MiB", true);
    if (has_change)
        table_add_column(table, "CHANGE", true);
}

static void print_account(const cJSON *process)
{
    const cJSON *change = json_field(process, "change");
    struct table table = {0};
    begin_table(&table, change);
    table_add_column(&table, "RESIDENT MEMORY", false);
    for (size_t i = 0; i < ACCOUNT_ITEM_COUNT; i++) {
        const char *key = account_names[i].key;
        if (json_number(json_field(process, "account"), key) <= 0)
            continue;
        add_size(&table, json_number(json_field(process, "account"), key),
                 json_number(json_field(change, "account"), key), change);
        table_add_cell(&table, "%s", account_names[i].meaning);
    }
    table_print(&table, stdout);
}

static const char *describe_contents(struct table *table, const cJSON *holder)
{
    const cJSON *type, *items = json_field(holder, "items");
    const char *text = items ? arena_format(&table->texts, "%s %s",
                                            describe_count(table, json_number(items, "count")),
                                            json_text(items, "name"))
                             : "";
    cJSON_ArrayForEach(type, json_field(holder, "types"))
        if (!text_equal(json_text(type, "name"), json_text(items, "name")) &&
            json_number(type, "bytes") >= MIN_SHARE_OF_A_TYPE * json_number(holder, "bytes"))
            text = arena_format(&table->texts, "%s%s%s %s", text, *text ? ", " : "",
                                describe_count(table, json_number(type, "count")),
                                json_text(type, "name"));
    return *json_text(holder, "also_held_by") ? arena_format(&table->texts, "%s; also in %s", text,
                                                             json_text(holder, "also_held_by"))
                                              : text;
}

static void print_holders(const cJSON *process, size_t top)
{
    const cJSON *holder, *holders = json_field(process, "holders");
    bool has_change = json_field(process, "change");
    struct table table = {0};
    if (!cJSON_GetArraySize(holders))
        return;
    begin_table(&table, has_change);
    table_add_column(&table, "HOLDER, AND MOST OF WHAT IT HOLDS", false);
    cJSON_ArrayForEach(holder, holders) {
        if (!top--)
            break;
        const char *contents = describe_contents(&table, holder);
        add_size(&table, json_number(holder, "bytes"), json_number(holder, "bytes_change"),
                 has_change);
        table_add_cell(&table, "%s%s%s", json_text(holder, "path"), *contents ? ": " : "",
                       contents);
    }
    table_print(&table, stdout);
}

static void print_types(const cJSON *process, size_t top)
{
    const cJSON *type;
    bool has_change = json_field(process, "change");
    struct table table = {0};
    begin_table(&table, has_change);
    table_add_column(&table, "COUNT", true);
    if (has_change)
        table_add_column(&table, "CHANGE", true);
    table_add_column(&table, "TYPE", false);
    cJSON_ArrayForEach(type, json_field(process, "types")) {
        if (!top--)
            break;
        add_size(&table, json_number(type, "bytes"), json_number(type, "bytes_change"), has_change);
        table_add_cell(&table, "%.0f", json_number(type, "count"));
        if (has_change)
            add_figure(&table, json_number(type, "count_change") != 0, true, 0,
                       json_number(type, "count_change"));
        table_add_cell(&table, "%s", json_text(type, "name"));
    }
    table_print(&table, stdout);
}

static void append_name(struct buffer *line, const cJSON *process)
{
    if (*json_text(process, "rank"))
        buffer_format(line, "rank %s, ", json_text(process, "rank"));
    buffer_format(line, "%s%s%s (pid %.0f on %s)", json_text(process, "role"),
                  *json_text(process, "title") ? " " : "", json_text(process, "title"),
                  json_number(process, "pid"), json_text(process, "node"));
}

static void print_process(const cJSON *process, size_t top)
{
    const cJSON *change = json_field(process, "change");
    struct buffer line = {0};
    append_name(&line, process);
    if (json_field(process, "at_seconds"))
        buffer_format(&line, " at %.1f s", json_number(process, "at_seconds"));
    buffer_format(&line, ": %.1f MiB resident", json_number(process, "resident_bytes") / MIB);
    if (change)
        buffer_format(&line, ", %+.1f in %.1f s", json_number(change, "resident_bytes") / MIB,
                      json_number(change, "seconds"));
    text_make_printable((char *)line.bytes);
    puts(buffer_text(&line));
    buffer_fini(&line);
    if (json_number(process, "swapped_bytes") > 0)
        printf("Another %.1f MiB is in swap, and was not read.\n",
               json_number(process, "swapped_bytes") / MIB);
    if (json_flag(process, "estimated"))
        puts("Buffers and holders are estimated from a sample: there are too many objects for "
             "--max-memory.");
    print_account(process);
    print_holders(process, top);
    print_types(process, top);
    putchar('\n');
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(json_number(*(const cJSON *const *)b, "resident_bytes"),
                   json_number(*(const cJSON *const *)a, "resident_bytes"));
}

static void print_others(const cJSON *const *processes, size_t count)
{
    struct table table = {0};
    struct buffer name = {0};
    table_add_column(&table, "MiB", true);
    table_add_column(&table, "OTHER PROCESS; --pid SHOWS ONE", false);
    table_add_column(&table, "MiB", true);
    table_add_column(&table, "ITS LARGEST HOLDER", false);
    for (size_t i = 0; i < count; i++) {
        const cJSON *holder = cJSON_GetArrayItem(json_field(processes[i], "holders"), 0);
        buffer_truncate(&name, 0);
        append_name(&name, processes[i]);
        add_size(&table, json_number(processes[i], "resident_bytes"), 0, false);
        table_add_cell(&table, "%s", buffer_text(&name));
        add_figure(&table, holder, false, 1, json_number(holder, "bytes") / MIB);
        table_add_cell(&table, "%s", json_text(holder, "path"));
    }
    table_print(&table, stdout);
    buffer_fini(&name);
}

void heaps_print(const cJSON *heaps, size_t top)
{
    ARRAY(const cJSON *) processes = {0};
    const cJSON *process;
    cJSON_ArrayForEach(process, json_field(heaps, "processes"))
        array_push(&processes, process);
    array_sort(&processes, by_size);
    size_t shown = top && processes.count > PROCESSES_IN_FULL ? 1 : processes.count;
    for (size_t i = 0; i < shown; i++)
        print_process(processes.items[i], top ? top : SIZE_MAX);
    if (shown < processes.count)
        print_others(processes.items + shown, processes.count - shown);
    array_fini(&processes);
}
