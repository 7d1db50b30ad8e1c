#include "export/heaps.h"

#include "common/text.h"
#include "model/census.h"
#include "model/role.h"
#include "query/censuses.h"
#include "json/json.h"

#define MAX_HISTORY 64  // censuses of one process
#define MAX_PROBLEMS 16 // of one node

cJSON *heaps_create(void)
{
    cJSON *heaps = cJSON_CreateObject();
    cJSON_AddArrayToObject(heaps, "processes");
    cJSON_AddNumberToObject(heaps, "processes_left_out", 0);
    cJSON_AddArrayToObject(heaps, "problems");
    return heaps;
}

static void leave_out(cJSON *heaps, double count)
{
    cJSON *field = cJSON_GetObjectItem(heaps, "processes_left_out");
    cJSON_SetNumberHelper(field, field->valuedouble + count);
}

static cJSON *describe_amount(const Wire__Census__Amount *amount, cJSON *object)
{
    cJSON_AddStringToObject(object, "name", amount->name);
    cJSON_AddNumberToObject(object, "count", (double)amount->count);
    cJSON_AddNumberToObject(object, "bytes", (double)amount->bytes);
    return object;
}

static void add_types(cJSON *object, const Wire__Census *census, const Wire__Census *earlier)
{
    cJSON *types = cJSON_AddArrayToObject(object, "types");
    for (size_t i = 0; i < census->n_types; i++) {
        const Wire__Census__Amount *type = census->types[i],
                                   *before = earlier ? census_find_type(earlier, type->name) : NULL;
        cJSON *row = describe_amount(type, json_add_object(types));
        if (!earlier)
            continue;
        cJSON_AddNumberToObject(row, "count_change",
                                (double)type->count - (before ? (double)before->count : 0));
        cJSON_AddNumberToObject(row, "bytes_change",
                                (double)type->bytes - (before ? (double)before->bytes : 0));
    }
}

static void add_holders(cJSON *object, const Wire__Census *census, const Wire__Census *earlier)
{
    static const char *const reaches[] = {"name", "c", "cycles", "lost", "changing"};
    cJSON *holders = cJSON_AddArrayToObject(object, "holders");
    for (size_t i = 0; i < census->n_holders; i++) {
        const Wire__Census__Holder *holder = census->holders[i];
        cJSON *row = json_add_object(holders);
        cJSON_AddStringToObject(row, "path", holder->path);
        cJSON_AddNumberToObject(row, "bytes", (double)holder->bytes);
        cJSON_AddNumberToObject(row, "count", (double)holder->count);
        if (earlier)
            cJSON_AddNumberToObject(row, "bytes_change",
                                    (double)holder->bytes -
                                        census_earlier_bytes(earlier, census, holder));
        cJSON_AddStringToObject(row, "reach",
                                reaches[MIN((unsigned)holder->reach, COUNT_OF(reaches) - 1)]);
        if (*holder->type)
            cJSON_AddStringToObject(row, "type", holder->type);
        if (*holder->also)
            cJSON_AddStringToObject(row, "also_held_by", holder->also);
        if (holder->items)
            describe_amount(holder->items, cJSON_AddObjectToObject(row, "items"));
        cJSON *types = cJSON_AddArrayToObject(row, "types");
        for (size_t j = 0; j < holder->n_types; j++)
            describe_amount(holder->types[j], json_add_object(types));
    }
}

static void add_account(cJSON *object, const Wire__Census *census, const Wire__Census *earlier)
{
    cJSON_AddNumberToObject(object, "resident_bytes",
                            census_resident_bytes(census) -
                                (earlier ? census_resident_bytes(earlier) : 0));
    cJSON *account = cJSON_AddObjectToObject(object, "account");
    for (enum account_item item = 0; item < ACCOUNT_ITEM_COUNT; item++)
        cJSON_AddNumberToObject(account, account_names[item].key,
                                census_account(census, item) -
                                    (earlier ? census_account(earlier, item) : 0));
}

// Null if there are too many.
static cJSON *add_process(cJSON *heaps, const char *node, const struct listed_process *process)
{
    cJSON *processes = cJSON_GetObjectItem(heaps, "processes");
    if (cJSON_GetArraySize(processes) == MAX_HEAP_PROCESSES) {
        leave_out(heaps, 1);
        return NULL;
    }
    cJSON *object = json_add_object(processes);
    cJSON_AddStringToObject(object, "node", node);
    cJSON_AddNumberToObject(object, "pid", process->pid);
    cJSON_AddStringToObject(object, "role", process->role);
    cJSON_AddStringToObject(object, "title", process->title);
    cJSON_AddStringToObject(object, "python", process->python);
    return object;
}

// `earlier` may be null.
static void add_census(cJSON *object, const Wire__Census *census, const Wire__Census *earlier,
                       int64_t between_ns)
{
    add_account(object, census, NULL);
    cJSON_AddNumberToObject(object, "swapped_bytes", (double)census->swapped_bytes);
    cJSON_AddNumberToObject(object, "objects", (double)census->objects);
    cJSON_AddBoolToObject(object, "estimated", census->is_estimate);
    cJSON_AddNumberToObject(object, "cpu_seconds", seconds_from_ns(census->cpu_ns));
    if (earlier) {
        cJSON *change = cJSON_AddObjectToObject(object, "change");
        cJSON_AddNumberToObject(change, "seconds", seconds_from_ns(between_ns));
        add_account(change, census, earlier);
    }
    add_holders(object, census, earlier);
    add_types(object, census, earlier);
}

static const Wire__Census *find_twin(const Wire__HeapReport *report, size_t first, size_t end,
                                     uint32_t pid)
{
    for (size_t i = first; i < end; i++)
        if (report->censuses[i]->process->pid == pid)
            return report->censuses[i];
    return NULL;
}

static void add_problem(cJSON *heaps, const char *node, const char *problem)
{
    struct error line;
    error_format(&line, "node %.100s: %s", node, problem);
    text_make_printable(line.text);
    cJSON_AddItemToArray(cJSON_GetObjectItem(heaps, "problems"), cJSON_CreateString(line.text));
}

void heaps_add_report(cJSON *heaps, const char *node, const Wire__HeapReport *report)
{
    for (size_t i = 0; i < report->n_censuses; i++) {
        const Wire__Census *census = report->censuses[i];
        const Wire__Inventory__Entry *entry = census->process;
        if (find_twin(report, i + 1, report->n_censuses, entry->pid))
            continue;
        const Wire__Census *earlier = find_twin(report, 0, i, entry->pid);
        cJSON *object = add_process(heaps, node,
                                    &(struct listed_process){.pid = entry->pid,
                                                             .role = role_name(entry->role),
                                                             .title = entry->title,
                                                             .python = entry->python});
        if (object)
            add_census(object, census, earlier, earlier ? census->time_ns - earlier->time_ns : 0);
    }
    for (size_t i = 0; i < MIN(report->n_problems, MAX_PROBLEMS); i++)
        add_problem(heaps, node, report->problems[i]);
    leave_out(heaps, report->left_out);
}

static void add_history(cJSON *object, struct profile *profile, const struct census_series *series)
{
    cJSON *history = cJSON_AddArrayToObject(object, "history");
    size_t count = MIN(series->count, MAX_HISTORY);
    for (size_t i = 0; i < count; i++) {
        const struct census_row *row = &series->rows[i * (series->count - 1) / MAX(count - 1, 1)];
        struct census_list scratch = {0};
        const Wire__Census *census = census_list_read(&scratch, profile, row);
        if (census) {
            cJSON *entry = json_add_object(history);
            cJSON_AddNumberToObject(entry, "at_seconds", seconds_from_ns(row->time_ns));
            add_account(entry, census, NULL);
        }
        census_list_fini(&scratch);
    }
}

static void add_series(cJSON *heaps, struct profile *profile, struct census_list *list,
                       const struct census_series *series)
{
    const struct census_row *row = &series->rows[series->largest];
    const char *node = profile_find_node(profile, row->node)->name;
    const Wire__Census *census = census_list_read(list, profile, row);
    cJSON *object = census ? add_process(heaps, node, &row->process) : NULL;
    if (!census)
        add_problem(heaps, node, "a census is damaged");
    if (!object)
        return;
    const struct job_member *member = jobs_find(profile_load_jobs(profile), row->node,
                                                row->process.pid, row->process.start_ticks);
    if (member && member->rank)
        cJSON_AddStringToObject(object, "rank", member->rank);
    cJSON_AddNumberToObject(object, "at_seconds", seconds_from_ns(row->time_ns));
    cJSON *times = cJSON_AddArrayToObject(object, "censuses_at_seconds");
    for (size_t i = 0; i < series->count; i++)
        cJSON_AddItemToArray(times, cJSON_CreateNumber(seconds_from_ns(series->rows[i].time_ns)));
    add_history(object, profile, series);
    add_census(object, census,
               series->largest ? census_list_read(list, profile, series->rows) : NULL,
               row->time_ns - series->rows->time_ns);
}

void heaps_add_profile(cJSON *heaps, struct profile *profile, size_t limit)
{
    struct census_list list;
    census_list_init(&list, profile);
    for (size_t i = 0; i < MIN(list.series.count, limit); i++)
        add_series(heaps, profile, &list, &list.series.items[i]);
    leave_out(heaps, (double)(list.series.count - MIN(list.series.count, limit)));
    census_list_fini(&list);
}
