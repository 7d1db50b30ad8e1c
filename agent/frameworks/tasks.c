#include "frameworks/tasks.h"

#include "common/text.h"
#include "cpython/suspended.h"
#include "rules/paths.h"

#include <unistd.h>

#define LABEL_INTERVAL_NS (500 * MILLISECOND)
#define MAX_MATCHES 64 // in one stack; a recursion has no more to say
#define TRIES_BEFORE_GIVING_WAY 2

// One stack's matches.
struct search {
    struct task_finder *finder;
    const struct stack_reader *stack;
    const raw_frames *frames;
    remote_address asyncio_task; // whose frames those are, if they are not the stack's
    struct found_task *found;
    size_t tried_count; // of the rules that could have named the task
};

void task_finder_init(struct task_finder *finder, pid_t pid, struct process_info *info,
                      struct code_cache *codes, struct asyncio *asyncio)
{
    *finder = (struct task_finder){codes->python, info, codes, asyncio, pid, .title_fd = -1};
}

void task_finder_fini(struct task_finder *finder)
{
    if (finder->title_fd >= 0)
        close(finder->title_fd);
    buffer_fini(&finder->name);
    buffer_fini(&finder->span);
    buffer_fini(&finder->text);
    buffer_fini(&finder->asyncio_name);
    field_cache_fini(&finder->fields);
    map_fini(&finder->labels_due_ns);
    map_fini(&finder->winners);
    array_fini(&finder->matches);
    array_fini(&finder->awaited);
}

static bool is_for_code(const struct job_rule *rule, const struct code *code, const char *name)
{
    if (!rule->function || !text_equal(name, rule->function) ||
        !text_ends_with(code->file, rule->file))
        return false;
    size_t start = strlen(code->file) - strlen(rule->file);
    return !start || *rule->file == '/' || code->file[start - 1] == '/';
}

static void study_code(const struct rulebook *book, struct code *code)
{
    struct code_class class = code_classify(book, code->file, code->name);
    code->kind.is_known = true;
    code->kind.is_own = class.origin == ORIGIN_USER || class.origin == ORIGIN_STRING;
    code->kind.phase = class.phase;
    code->kind.imports = class.activity == ACTIVITY_IMPORTING;
    code->kind.framework = class.origin == ORIGIN_PLUMBING ? class.framework : NULL;
    const char *name = code_bare_name(code);
    for (uint32_t i = 0; i < book->rules.count; i++) {
        if (is_for_code(&book->rules.items[i], code, name)) {
            code->kind.first_rule = code->kind.end_rule ? code->kind.first_rule : i;
            code->kind.end_rule = i + 1;
        }
    }
}

static void find_matches(struct task_finder *finder, const raw_frames *frames)
{
    const struct rulebook *book = finder->info->rules;
    finder->matches.count = 0;
    for (size_t i = frames->count; i-- > 0;) {
        const struct raw_frame *frame = &frames->items[i];
        if (frame->code && !frame->code->kind.is_known)
            study_code(book, frame->code);
        if (!frame->code || !frame->code->kind.end_rule || finder->matches.count >= MAX_MATCHES)
            continue;
        const char *name = code_bare_name(frame->code);
        const struct code *callee = i ? frame[-1].code : NULL;
        const struct job_rule *end =
            book->rules.items + MIN(frame->code->kind.end_rule, book->rules.count);
        for (const struct job_rule *rule = book->rules.items + frame->code->kind.first_rule;
             rule < end; rule++)
            if (is_for_code(rule, frame->code, name) &&
                (!rule->callee || (callee && text_equal(code_bare_name(callee), rule->callee))))
                array_push(&finder->matches, (struct rule_match){rule, frame});
    }
}

// The job's own function that the frame calls, perhaps through a library. Another framework would
// name its own tasks, and a module that is being imported is no call.
static const struct code *find_call(const raw_frames *frames, struct rule_match match)
{
    for (const struct raw_frame *frame = match.frame; frame-- > frames->items;) {
        const struct code *code = frame->code;
        if (!code || !code->is_function ||
            (code->kind.framework && code->kind.framework != match.rule->framework))
            break;
        if (code->kind.is_own && (*code_bare_name(code) != '<' || strstr(code->name, "<lambda>")))
            return code;
    }
    return NULL;
}

static struct field_source source_of(const struct search *search, struct rule_match match)
{
    struct task_finder *finder = search->finder;
    return (struct field_source){finder->python, finder->info->globals, .frame = match.frame,
                                 find_call(search->frames, match), &finder->fields};
}

static bool is_met(const struct field_source *source, const struct job_rule *rule)
{
    return !rule->condition.count || fields_fingerprint(source, &rule->condition);
}

static void describe_process(const struct search *search, struct rule_match match)
{
    struct task_finder *finder = search->finder;
    struct process_info *info = finder->info;
    const struct job_rule *rule = match.rule;
    int64_t now_ns = finder->codes->now_ns;
    bool has_role = search->found->is_main_thread && rule->role > info->role_by_rules;
    if (!has_role &&
        (!rule->label_count || now_ns < (int64_t)map_get(&finder->labels_due_ns, (uintptr_t)rule)))
        return;
    struct field_source source = source_of(search, match);
    if (!is_met(&source, rule))
        return;
    bool has_changed = has_role;
    info->role_by_rules = has_role ? rule->role : info->role_by_rules;
    int64_t interval_ns = LABEL_INTERVAL_NS;
    for (const struct rule_label *label = rule->labels; label < rule->labels + rule->label_count;
         label++) {
        buffer_truncate(&finder->text, 0);
        if (fields_render(&source, &label->value, TEXT_OF_A_LABEL, &finder->text))
            has_changed |=
                process_info_set_label(info, label->key, buffer_text(&finder->text), SIZE_MAX);
        else
            interval_ns = LABEL_INTERVAL_NS / 10;
    }
    map_put(&finder->labels_due_ns, (uintptr_t)rule, now_ns + interval_ns);
    finder->has_changed_process_info |= has_changed;
    finder->is_process_info_stale |= has_changed;
}

// A coroutine's run is its asyncio task, whose name the finder then has.
static uint64_t identify_asyncio_task(const struct search *search)
{
    struct task_finder *finder = search->finder;
    struct buffer *name = &finder->asyncio_name;
    buffer_truncate(name, 0);
    bool is_named =
        search->asyncio_task
            ? asyncio_name_task(finder->asyncio, finder->python, search->asyncio_task, name)
            : asyncio_task_name(finder->asyncio, finder->python, search->stack,
                                finder->codes->now_ns, name) != 0;
    return is_named ? hash_bytes(0, name->bytes, name->size) | 1 : 0;
}

static enum task_source task_source_of(struct rule_match match)
{
    return match.rule->task_source           ? match.rule->task_source
           : match.frame->code->is_coroutine ? TASK_SOURCE_COROUTINE
           : match.rule->id.count            ? TASK_SOURCE_RULE_ID
                                             : TASK_SOURCE_RULE;
}

// The same for as long as one run lasts; 0 if the rule names no task now.
static uint64_t identify_run(const struct search *search, const struct rule_match *match,
                             const struct field_source *source)
{
    const struct job_rule *rule = match->rule;
    enum task_source task_source = task_source_of(*match);
    if (task_source == TASK_SOURCE_COROUTINE && !rule->id.count)
        return identify_asyncio_task(search);
    uint64_t hash = 0;
    const struct name_template *parts[] = {&rule->task, &rule->id, &rule->run};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        uint64_t part = parts[i]->count ? fields_fingerprint(source, parts[i]) : 1;
        if (!part)
            return 0;
        hash = hash_mix(hash, part);
    }
    // With no id, two runs in a row look alike. The outermost frame that knows better counts.
    uint64_t run = 0;
    for (const struct rule_match *outer = search->finder->matches.items;
         task_source == TASK_SOURCE_RULE && outer < match && !run; outer++) {
        struct field_source around = *source;
        around.frame = outer->frame;
        if (outer->rule->run.count && !outer->rule->task.count)
            run = fields_fingerprint(&around, &outer->rule->run);
    }
    return hash_mix(hash, run) | 1;
}

static bool write_name(struct task_finder *finder, struct rule_match match,
                       const struct field_source *source)
{
    struct buffer *name = &finder->name;
    if (!fields_render(source, &match.rule->task, TEXT_OF_A_KEY, name))
        return false;
    while (!match.rule->task_source && name->size && name->bytes[name->size - 1] == ' ')
        buffer_truncate(name, name->size - 1);
    if (task_source_of(match) < TASK_SOURCE_RULE_ID)
        return name->size;
    buffer_append_text(name, "[");
    size_t start = name->size;
    if (!match.rule->id.count)
        buffer_append_text(name, buffer_text(&finder->asyncio_name));
    else if (!fields_render(source, &match.rule->id, TEXT_OF_A_KEY, name))
        return false;
    for (uint8_t *at = name->bytes + start; at < name->bytes + name->size; at++)
        *at = *at == '[' ? '(' : *at == ']' ? ')' : *at; // so that the group can be found
    buffer_append_text(name, "]");
    return true;
}

static void try_task(const struct search *search, const struct rule_match *match)
{
    struct task_finder *finder = search->finder;
    struct found_task *found = search->found;
    struct field_source source = source_of(search, *match);
    // Ray's and Dask's processes have tasks of their own, which their pools only serve.
    bool may_call = source.call && (!match->rule->is_default || role_is_plain(finder->info->role));
    if ((!may_call && template_has_root(&match->rule->task, FROM_CALL)) ||
        !is_met(&source, match->rule))
        return;
    uint64_t execution = identify_run(search, match, &source);
    execution = execution ? hash_mix(execution, (uintptr_t)match->rule) | 1 : 0;
    if (execution && execution != found->execution) {
        bool is_named = write_name(finder, *match, &source);
        fields_render(&source, &match->rule->span, TEXT_OF_A_LABEL, &finder->span);
        // The task may have ended, and its fields been freed, while we read them.
        if (!is_named || (hash_mix(identify_run(search, match, &source), (uintptr_t)match->rule) |
                          1) != execution)
            execution = 0;
    }
    if (!execution) {
        buffer_truncate(&finder->name, 0);
        buffer_truncate(&finder->span, 0);
        return;
    }
    found->task_source = task_source_of(*match);
    found->execution = execution;
    found->is_default = match->rule->is_default;
}

// Returns the match that named the task, if one did.
static const struct rule_match *find_task(struct search *search, bool takes_defaults)
{
    struct task_finder *finder = search->finder;
    const struct rule_match *first = finder->matches.items;
    for (size_t i = 0; i < finder->matches.count && !search->found->task_source; i++) {
        const struct rule_match *match =
            takes_defaults ? array_last(&finder->matches) - i : first + i;
        if (match->rule->reader && !takes_defaults)
            ray_read_task(finder, search->frames, *match, search->found);
        else if (match->rule->task.count && match->rule->is_default == takes_defaults)
            try_task(search, match);
        else
            continue;
        search->tried_count++;
        if (search->found->task_source)
            return match;
    }
    return NULL;
}

// A thread that an asyncio task awaits has the task that that one's suspended frames name.
static void find_delegating_task(const struct search *search)
{
    struct task_finder *finder = search->finder;
    struct search inner = {finder, search->stack, &finder->awaited, .found = search->found};
    array_each(match, &finder->matches) {
        struct field_source source = {finder->python, .frame = match->frame,
                                      .cache = &finder->fields};
        if (match->rule->delegate.count)
            inner.asyncio_task = fields_object(&source, &match->rule->delegate);
    }
    if (!inner.asyncio_task)
        return;
    suspended_read(finder->codes,
                   asyncio_coroutine(finder->asyncio, finder->python, inner.asyncio_task),
                   &finder->awaited);
    raw_frames_reverse(&finder->awaited);
    find_matches(finder, &finder->awaited);
    if (!find_task(&inner, false))
        find_task(&inner, true);
    find_matches(finder, search->frames);
}

// Returns the match that named the task, if that is on the thread's own stack.
static const struct rule_match *find_by_rank(struct search *search)
{
    const struct rule_match *match = find_task(search, false);
    if (!match)
        find_delegating_task(search);
    return search->found->task_source ? match : find_task(search, true);
}

static void forget_task(const struct search *search, uint64_t last_execution)
{
    search->found->task_source = TASK_SOURCE_ASYNCIO;
    search->found->execution = last_execution;
    search->found->is_default = false;
    buffer_truncate(&search->finder->name, 0);
    buffer_truncate(&search->finder->span, 0);
}

static bool are_matches_running(const struct task_finder *finder)
{
    array_each(match, &finder->matches)
        if (match->rule->task.count && !frame_check_running(finder->python, match->frame))
            return false;
    return true;
}

// A call that has ended looks alive if the next has begun, but then its rule works at the next try.
static const struct rule_match *find_confirmed(struct search *search)
{
    const struct found_task *found = search->found;
    uint64_t last_execution = found->execution;
    for (int tries = 1;; tries++) {
        search->tried_count = 0;
        const struct rule_match *match = find_by_rank(search);
        if (!match || search->tried_count == 1 || found->execution == last_execution)
            return match;
        bool is_running = are_matches_running(search->finder);
        if (is_running && tries == TRIES_BEFORE_GIVING_WAY)
            return match;
        forget_task(search, last_execution);
        if (!is_running)
            return NULL;
    }
}

static void note_winner(struct task_finder *finder, const struct job_rule *winner)
{
    array_each(match, &finder->matches)
        map_remove(&finder->winners, (uintptr_t)match->rule);
    map_put(&finder->winners, (uintptr_t)winner, true);
}

void task_find(struct task_finder *finder, const struct stack_reader *stack,
               struct found_task *found)
{
    uint64_t last_execution = found->execution;
    *found = (struct found_task){.is_main_thread = found->is_main_thread};
    struct search search = {finder, stack, &stack->frames, .found = found};
    forget_task(&search, last_execution);
    find_matches(finder, search.frames);

    bool is_below_own = true, has_gap = false;
    array_each(frame, search.frames) {
        has_gap |= !frame->code;
        if (!frame->code)
            continue;
        found->phase = MAX(found->phase, frame->code->kind.phase);
        found->is_importing |= is_below_own && frame->code->kind.imports;
        is_below_own &= !frame->code->kind.is_own || *frame->code->file == '<';
    }

    // A fork keeps its parent's frames, which say nothing of it but whose task it helps with.
    size_t first_own = 0;
    for (size_t i = 0; i < finder->matches.count; i++) {
        const struct job_rule *rule = finder->matches.items[i].rule;
        first_own = rule->begins_a_child ? i : first_own;
        found->is_submitting |= rule->reader && text_equal(rule->reader, "submission");
    }
    for (size_t i = first_own; i < finder->matches.count; i++)
        describe_process(&search, finder->matches.items[i]);

    const struct rule_match *match = find_confirmed(&search);
    if (match && !has_gap)
        note_winner(finder, match->rule);
    if (match && match < finder->matches.items + first_own)
        found->task_source |= TASK_SOURCE_HELPER;
    if (match && !map_get(&finder->winners, (uintptr_t)match->rule))
        forget_task(&search, last_execution);
    if (!found->task_source)
        ray_find_method(finder, search.frames, found);
    if (!found->task_source)
        found->execution = 0;
}
