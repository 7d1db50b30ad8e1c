// Set-up, such as loading a model, that is done again for each batch. Samples show that a call is
// repeated. That it is set-up we can only tell from its name, or from its having no arguments.
#include "findings/focus.h"

#include "common/text.h"

#include <ctype.h>
#include <string.h>

#define MIN_SHARE 0.3

static const char VERBS[] = " build compile configure construct create get init initialise "
                            "initialize load make new open prepare read parse fit train ",
                  WORDS[] = " connect login authenticate pretrained setup warmup ",
                  NOUNS[] =
                      " automaton checkpoint classifier client config connection context "
                      "dictionary encoder engine environment index lexicon lookup matcher "
                      "model parser pattern patterns pipeline pool rules schema session settings "
                      "template templates tokenizer validator vocab vocabulary weights ",
                  DATA[] = " batch chunk data event events frame input item items job line message "
                           "next packet partition record records request row rows sample task ";

// Splits snake_case, CamelCase and dotted names.
static bool has_word_of(const char *name, const char *list)
{
    while (*name) {
        char word[24] = " ";
        size_t size = 1;
        for (; isalpha((unsigned char)*name) && size < sizeof word - 2 &&
               (size == 1 || !isupper((unsigned char)*name) || isupper((unsigned char)name[-1]));
             name++)
            word[size++] = (char)tolower((unsigned char)*name);
        name += size == 1;
        word[size] = ' ';
        if (size > 1 && strstr(list, word))
            return true;
    }
    return false;
}

// What the line passes to `name`, without its strings; or null if it has no such call.
static const char *find_arguments(struct analysis *analysis, const char *line, const char *name)
{
    const char *call = strstr(line, name);
    if (!call || call[strlen(name)] != '(' || (call > line && call[-1] == '.'))
        return NULL;
    char arguments[256];
    size_t size = 0;
    bool is_quoted = false;
    for (call += strlen(name); *call && size < sizeof arguments && (is_quoted || *call != ')');
         call++) {
        is_quoted = (is_quoted ^ (*call == '"' || *call == '\'')) && *call != '{';
        if (!is_quoted)
            arguments[size++] = *call;
    }
    return *call == ')' ? say(analysis, "%.*s", (int)size, arguments) : NULL;
}

static bool looks_like_set_up(struct analysis *analysis, uint32_t stack, uint32_t group)
{
    struct profile *profile = analysis->profile;
    struct stack link = dictionary_stack(&profile->dictionary, stack);
    const char *whole =
                   dictionary_string(&profile->dictionary,
                                     dictionary_frame(&profile->dictionary, link.frame).function),
               *dot = strrchr(whole, '.'), *name = dot ? dot + 1 : whole;
    bool is_a_constructor = text_equal(name, "__init__");
    if (has_word_of(name, WORDS) ||
        (has_word_of(name, VERBS) && has_word_of(is_a_constructor ? whole : name, NOUNS)))
        return true;
    const char *line = source_lines_get(analysis->source, profile,
                                        code_sites_of_stack(&profile->sites, link.parent).frame);
    char called[128];
    snprintf(called, sizeof called, "%.*s",
             is_a_constructor && dot ? (int)(dot - whole) : (int)strlen(name),
             is_a_constructor ? whole : name);
    const char *arguments = find_arguments(analysis, line, called);
    if (!arguments || !has_word_of(name, VERBS) || has_word_of(called, DATA))
        return false;
    // A task that is handed a batch need load none.
    bool has_its_data = has_word_of(dictionary_string(&profile->dictionary, group), " batches ");
    return !strpbrk(arguments, "abcdefghijklmnopqrstuvwxyz") ||
           (has_its_data && !has_word_of(arguments, DATA) && !strchr(arguments, '['));
}

struct search {
    struct analysis *analysis;
    struct map verdicts; // by stack, plus 1
};

// The stack up to the innermost own call, or the first calls of a library, that looks like set-up.
static uint32_t find_set_up(struct search *search, const struct stack_tally *tally)
{
    struct profile *profile = search->analysis->profile;
    for (uint32_t stack = tally->stack, parent; stack; stack = parent) {
        struct stack_class class = stack_classes_find(&profile->sites.classes, stack);
        parent = dictionary_stack(&profile->dictionary, stack).parent;
        if (class.own != stack && class.callee != stack)
            continue;
        if (!map_get(&search->verdicts, stack))
            map_put(&search->verdicts, stack,
                    1 + looks_like_set_up(search->analysis, stack, tally->tally.group));
        if (map_get(&search->verdicts, stack) > 1 &&
            stack_classes_find(&profile->sites.classes, parent).own)
            return stack;
    }
    return EMPTY_STACK;
}

static uint32_t caller_of(struct profile *profile, uint32_t stack)
{
    return code_sites_find(&profile->sites, dictionary_stack(&profile->dictionary, stack).parent);
}

void find_repeated_set_up(struct analysis *analysis)
{
    struct profile *profile = analysis->profile;
    struct search search = {.analysis = analysis};
    struct line_sums calls = {0}, insides = {0};
    array_each(each, run_stats_load_stacks(analysis->stats)) {
        uint32_t set_up = code_site_is_start_up(site_of(analysis, &each->tally))
                              ? EMPTY_STACK
                              : find_set_up(&search, each);
        if (set_up)
            line_sums_add(&calls, (struct line_part){caller_of(profile, set_up), each->tally.group,
                                                     each->tally.elapsed});
    }
    struct top_line call = line_sums_top(&calls, analysis->sites);
    uint32_t function = 0;
    array_each(each, &analysis->stats->stacks) {
        uint32_t set_up = find_set_up(&search, each);
        if (set_up &&
            code_sites_get(analysis->sites, caller_of(profile, set_up)).frame == call.site.frame) {
            function = dictionary_stack(&profile->dictionary, set_up).frame;
            line_sums_add(&insides, (struct line_part){each->tally.site, each->tally.group,
                                                       each->tally.elapsed});
        }
    }
    struct place place =
        place_of_function(analysis, NULL, line_sums_top(&insides, analysis->sites).site.function);
    if (call.amount >= MIN_SHARE * analysis->job_seconds && is_enough(analysis, call.amount) &&
        place_recurs(analysis, &place)) {
        struct finding *finding = finding_add_problem(analysis, "repeated-set-up", call.amount);
        const char *inside = finding_set_place(analysis, finding, &place);
        finding->message =
            say(analysis, "%s looks like set-up, yet %s repeats it for every %s, which takes %s%s",
                say_function(analysis, function), say_line_and_task(analysis, call),
                call.group ? "task or batch" : "item", say_share(analysis, call.amount), inside);
        finding->as_a_symptom = say(analysis, "%s looks like set-up, and is repeated",
                                    say_function(analysis, function));
        finding_advise(analysis, finding,
                       "do it once for each worker: before the loop, in an actor's __init__, or "
                       "behind functools.cache");
    }
    map_fini(&search.verdicts);
    line_sums_fini(&calls);
    line_sums_fini(&insides);
}
