#include "rules/rulebook.h"

#include "common/file.h"
#include "common/text.h"
#include "model/role.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MAX_RULES 1000
#define MAX_LINE_LENGTH 1000
#define MAX_USERS_PATHS_SIZE 800 // they travel in a label
#define SPACES " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char frameworks_text[] = {
#include "frameworks.inc"
};

struct parser {
    struct rulebook *book;
    bool is_users;
    struct framework *framework;
    struct job_rule *rule; // the one that is open, or null
    char *rest;            // of the line
    struct error *error;
};

struct statement {
    const char *word, *usage; // the second is null for one that only we use
    enum {
        ANYWHERE,
        IN_A_RULE,
        IN_A_FUNCTION,
        IN_A_PROCESS,
    } context;
    bool (*parse)(struct parser *parser, size_t detail);
    size_t detail;
};

// Null at the end of the line.
static const char *take_word(struct parser *parser)
{
    const char *word = strtok_r(NULL, SPACES, &parser->rest);
    return word ? arena_text(&parser->book->arena, word) : NULL;
}

static const char *take_rest(struct parser *parser)
{
    const char *rest = text_trim(parser->rest);
    parser->rest += strlen(parser->rest);
    return *rest ? arena_text(&parser->book->arena, rest) : NULL;
}

static bool take_choice(struct parser *parser, const char *const *names, size_t count, int *choice)
{
    const char *word = take_word(parser);
    for (*choice = 0; word && (size_t)*choice < count; ++*choice)
        if (names[*choice] && strcasecmp(word, names[*choice]) == 0)
            return true;
    return false;
}

static bool take_template(struct parser *parser, struct name_template *parsed)
{
    struct rulebook *book = parser->book;
    const char *text = take_rest(parser);
    if (!text || !template_parse(text, &book->arena, &book->global_count, parsed, parser->error))
        return false;
    if (parser->rule->function && template_has_root(parsed, FROM_VARIABLE))
        return FAIL(parser->error, "{$NAME} belongs under 'process' or 'program'");
    return parser->rule->function || !template_has_root(parsed, FROM_CALL) ||
           FAIL(parser->error, "{@call} belongs under 'in'");
}

static bool parse_framework(struct parser *parser, size_t detail)
{
    (void)detail;
    const char *name = take_rest(parser);
    parser->rule = NULL;
    parser->framework = NULL;
    if (name) {
        parser->framework = ARENA_NEW(&parser->book->arena, struct framework, 1);
        *parser->framework = (struct framework){.name = name};
    }
    return name || !parser->is_users;
}

static bool parse_plain_clients(struct parser *parser, size_t detail)
{
    (void)detail;
    return parser->framework && (parser->framework->has_plain_clients = true);
}

static bool parse_paths(struct parser *parser, size_t kind)
{
    struct rulebook *book = parser->book;
    size_t count = book->paths.count;
    for (const char *path; (path = take_word(parser));) {
        array_push(&book->paths, (struct path_rule){kind, path, .framework = parser->framework,
                                                    parser->is_users});
        if (parser->is_users)
            buffer_format(&book->users_paths, "%s %s;", kind == PATH_OWN ? "own" : "plumbing",
                          path);
    }
    if (book->users_paths.size > MAX_USERS_PATHS_SIZE)
        return FAIL(parser->error, "the paths take over %d bytes; name their folders",
                    MAX_USERS_PATHS_SIZE);
    return book->paths.count > count;
}

static bool parse_function_path(struct parser *parser, size_t kind)
{
    static const char *const activities[] = {NULL,       "row-wise",    "awaiting", "queueing",
                                             "loading",  "serializing", "spilling", "collective",
                                             "starting", "importing"};
    int activity = ACTIVITY_OTHER, phase = PHASE_OTHER;
    if (kind == PATH_ACTIVITY && !take_choice(parser, activities, COUNT_OF(activities), &activity))
        return false;
    if (kind == PATH_PHASE && !take_choice(parser, phase_names, PHASE_COUNT, &phase))
        return false;
    struct path_rule rule = {kind, take_word(parser), .activity = activity, phase};
    rule.function = take_word(parser);
    do
        array_push(&parser->book->paths, rule);
    while ((rule.function = take_word(parser)));
    return rule.start;
}

static bool begin_rule(struct parser *parser)
{
    if (parser->book->rules.count == MAX_RULES)
        return FAIL(parser->error, "there are over %d rules", MAX_RULES);
    array_push(&parser->book->rules, (struct job_rule){.framework = parser->framework});
    parser->rule = array_last(&parser->book->rules);
    return true;
}

static bool parse_in(struct parser *parser, size_t detail)
{
    (void)detail;
    if (!begin_rule(parser) || !(parser->rule->file = take_word(parser)) ||
        !(parser->rule->function = take_word(parser)))
        return false;
    // Before Python 3.11, code does not know its class.
    const char *dot = strrchr(parser->rule->function, '.');
    parser->rule->function = dot ? dot + 1 : parser->rule->function;
    return text_ends_with(parser->rule->file, ".py");
}

static bool parse_process(struct parser *parser, size_t has_program)
{
    if (!begin_rule(parser) || (has_program && !(parser->rule->program = take_word(parser))))
        return false;
    for (const char *pattern; (pattern = take_word(parser));)
        array_push(&parser->rule->arguments, pattern);
    return true;
}

static void *member(const struct parser *parser, size_t offset)
{
    return (char *)parser->rule + offset;
}

static bool parse_template(struct parser *parser, size_t offset)
{
    struct name_template *parsed = member(parser, offset);
    return parsed->count ? FAIL(parser->error, "this rule says that twice")
                         : take_template(parser, parsed);
}

static bool parse_default_task(struct parser *parser, size_t offset)
{
    parser->rule->is_default = true;
    return parse_template(parser, offset);
}

static bool parse_word(struct parser *parser, size_t offset)
{
    return (*(const char **)member(parser, offset) = take_word(parser));
}

static bool parse_flag(struct parser *parser, size_t offset)
{
    return (*(bool *)member(parser, offset) = true);
}

static bool parse_label(struct parser *parser, size_t detail)
{
    (void)detail;
    struct job_rule *rule = parser->rule;
    if (rule->label_count == MAX_LABELS_OF_A_RULE)
        return FAIL(parser->error, "a rule may have %d labels", MAX_LABELS_OF_A_RULE);
    struct rule_label *label = &rule->labels[rule->label_count++];
    return (label->key = take_word(parser)) && !strchr(label->key, '=') &&
           take_template(parser, &label->value);
}

static bool parse_role(struct parser *parser, size_t detail)
{
    (void)detail;
    int role;
    if (!take_choice(parser, role_names, ROLE_COUNT, &role))
        return false;
    parser->rule->role = role;
    return !parser->is_users || role_is_plain(role);
}

static bool parse_keys(struct parser *parser, size_t detail)
{
    (void)detail;
    int source;
    bool is_known = take_choice(parser, (const char *[]){[TASK_SOURCE_DASK] = "prefixed"},
                                TASK_SOURCE_DASK + 1, &source);
    parser->rule->task_source = source;
    return is_known;
}

#define AT(name) offsetof(struct job_rule, name)

static const struct statement statements[] = {
    {"framework", "NAME", ANYWHERE, parse_framework, 0},
    {"plumbing", "PATH...", ANYWHERE, parse_paths, PATH_PLUMBING},
    {"own", "PATH...", ANYWHERE, parse_paths, PATH_OWN},
    {"in", "FILE.py FUNCTION", ANYWHERE, parse_in, 0},
    {"process", "[ARGUMENT]...", ANYWHERE, parse_process, false},
    {"program", "NAME [ARGUMENT]...", ANYWHERE, parse_process, true},
    {"if", "{FIELD}", IN_A_RULE, parse_template, AT(condition)},
    {"task", "TEXT", IN_A_RULE, parse_template, AT(task)},
    {"label", "KEY TEXT", IN_A_RULE, parse_label, 0},
    {"role", "driver|launcher|rank|worker|loader", IN_A_RULE, parse_role, 0},
    {"default-task", "TEXT", IN_A_FUNCTION, parse_default_task, AT(task)},
    {"id", "TEXT", IN_A_FUNCTION, parse_template, AT(id)},
    {"run", "{FIELD}", IN_A_FUNCTION, parse_template, AT(run)},
    {"span", "TEXT", IN_A_FUNCTION, parse_template, AT(span)},
    {"step", "{FIELD}", IN_A_FUNCTION, parse_template, AT(step)},
    {"calling", "FUNCTION", IN_A_FUNCTION, parse_word, AT(callee)},
    {"job", "TEXT", IN_A_PROCESS, parse_template, AT(job)},
    {"starts-jobs", "", IN_A_PROCESS, parse_flag, AT(starts_jobs)},

    {"work", NULL, ANYWHERE, parse_paths, PATH_WORK},
    {"activity", NULL, ANYWHERE, parse_function_path, PATH_ACTIVITY},
    {"event-loop", NULL, ANYWHERE, parse_function_path, PATH_EVENT_LOOP},
    {"server", NULL, ANYWHERE, parse_function_path, PATH_SERVER},
    {"phase", NULL, ANYWHERE, parse_function_path, PATH_PHASE},
    {"waits-for-gpu", NULL, ANYWHERE, parse_function_path, PATH_GPU_WAIT},
    {"plain-clients", NULL, ANYWHERE, parse_plain_clients, 0},
    {"works-for", NULL, IN_A_FUNCTION, parse_template, AT(delegate)},
    {"begins-a-child", NULL, IN_A_FUNCTION, parse_flag, AT(begins_a_child)},
    {"optimizer", NULL, IN_A_FUNCTION, parse_template, AT(optimizer)},
    {"compiles", NULL, IN_A_FUNCTION, parse_template, AT(compiled)},
    {"keys", NULL, IN_A_FUNCTION, parse_keys, 0},
    {"reader", NULL, IN_A_FUNCTION, parse_word, AT(reader)},
};

static bool check_context(const struct parser *parser, const struct statement *statement)
{
    const struct job_rule *rule = parser->rule;
    const char *needed =
        statement->context == IN_A_RULE && !rule ? "'in FILE FUNCTION' or 'process'"
        : statement->context == IN_A_FUNCTION && !(rule && rule->function) ? "'in FILE FUNCTION'"
        : statement->context == IN_A_PROCESS && (!rule || rule->function) ? "'process' or 'program'"
                                                                          : NULL;
    return !needed || FAIL(parser->error, "'%s' belongs under a line %s", statement->word, needed);
}

static bool parse_line(struct parser *parser, char *line)
{
    if (strlen(line) > MAX_LINE_LENGTH)
        return FAIL(parser->error, "the line has over %d bytes", MAX_LINE_LENGTH);
    // After a statement, a comment's mark stands alone, so that a name can have one.
    for (char *at = line; *at; at++)
        if (strchr(SPACES, at[0]) && at[1] == '#' && strchr(SPACES, at[2]))
            at[1] = 0;
    text_make_valid(line);
    const char *word = strtok_r(line, SPACES, &parser->rest);
    if (!word || *word == '#')
        return true;
    struct buffer words = {0};
    for (const struct statement *each = statements; each < statements + COUNT_OF(statements);
         each++) {
        if (!each->usage && parser->is_users)
            continue;
        if (strcasecmp(word, each->word) == 0) {
            buffer_fini(&words);
            error_format(parser->error, "write '%s %s'", each->word,
                         each->usage ? each->usage : "");
            return check_context(parser, each) && each->parse(parser, each->detail) &&
                   !take_word(parser);
        }
        buffer_format(&words, " %s", each->word);
    }
    error_format(parser->error, "'%.40s' is none of%s", word, buffer_text(&words));
    buffer_fini(&words);
    return false;
}

static bool parse_text(struct rulebook *book, const char *name, const char *text, bool is_users,
                       struct error *error)
{
    struct error cause;
    struct parser parser = {book, is_users, .error = &cause};
    text += text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        char *line = duplicate(text, length);
        bool is_sound = parse_line(&parser, line);
        free(line);
        if (!is_sound)
            return FAIL(error, "%s:%zu: %s", name, number, cause.text);
        text += length + (text_starts_with(text + length, "\r\n") ? 2 : text[length] != 0);
    }
    return true;
}

void rulebook_init(struct rulebook *book)
{
    *book = (struct rulebook){0};
    struct error error;
    bool is_sound = parse_text(book, "frameworks", frameworks_text, false, &error);
    assert(is_sound);
    (void)is_sound;
}

void rulebook_fini(struct rulebook *book)
{
    array_each(rule, &book->rules)
        array_fini(&rule->arguments);
    array_fini(&book->rules);
    array_fini(&book->paths);
    buffer_fini(&book->users_paths);
    arena_fini(&book->arena);
}

static struct rulebook frameworks_book;

static void load_frameworks(void)
{
    rulebook_init(&frameworks_book);
}

const struct rulebook *rulebook_of_frameworks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_frameworks);
    return &frameworks_book;
}

bool rulebook_add_text(struct rulebook *book, const char *name, const char *text,
                       struct error *error)
{
    return parse_text(book, name, text, true, error);
}

static bool add_file(struct rulebook *book, const char *path, struct error *error)
{
    struct buffer text = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_added =
        ((fd >= 0 && file_read_all(fd, MAX_RULES_FILE_SIZE + 1, &text)) ||
         FAIL(error, "cannot read the rules in %s: %m", path)) &&
        (text.size <= MAX_RULES_FILE_SIZE || FAIL(error, "%s is over 256 KiB", path)) &&
        (strlen(buffer_text(&text)) == text.size || FAIL(error, "%s is not text in UTF-8", path)) &&
        rulebook_add_text(book, path, buffer_text(&text), error);
    if (fd >= 0)
        close(fd);
    buffer_fini(&text);
    return is_added;
}

bool rulebook_add_users(struct rulebook *book, const text_list *files, const text_list *packages,
                        struct error *error)
{
    array_each(file, files)
        if (!add_file(book, *file, error))
            return false;
    array_each(names, packages) {
        char *line = arena_format(&book->arena, "own %s", *names);
        for (char *at = line; *at; at++)
            *at = *at == ',' || *at == '\n' ? ' ' : *at == '.' ? '/' : *at;
        if (!rulebook_add_text(book, "--own", line, error))
            return false;
    }
    return true;
}
