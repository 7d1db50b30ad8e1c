#include "web/answer.h"

#include "web/question.h"

#define MAX_ROWS 200000
#define MAX_BYTES (12 * MIB) // which a coordinator can send

// With two runs, or with two ranges of one.
static bool write_comparison(const struct viewed_runs *runs, const struct question *question,
                             struct profile *after, struct buffer *body, struct error *error)
{
    struct selection selection = question->selection;
    int run = question->earlier.end_ns ? question->run : BEFORE;
    if (question->earlier.end_ns) {
        selection.from_ns = question->earlier.start_ns;
        selection.to_ns = MAX(question->earlier.end_ns, selection.from_ns);
    }
    struct profile before;
    struct comparison comparison;
    bool is_read = profile_open(&before, runs->paths[run], selection, error);
    if (is_read) {
        is_read =
            comparison_init(&comparison, (struct profile *[]){&before, after}, ANY_BASIS, false,
                            error) &&
            dataset_write(after, (struct dataset_request){.comparison = &comparison}, body, error);
        comparison_fini(&comparison);
    }
    profile_fini(&before);
    return is_read;
}

static bool write_parts(const struct viewed_runs *runs, const struct question *question,
                        struct progress progress, struct buffer *body, struct error *error)
{
    struct profile profile;
    struct dataset_request request = {question->parts, MAX_ROWS, MAX_BYTES, .file = question->file};
    bool is_read = profile_open(&profile, runs->paths[question->run], question->selection, error);
    profile.progress = progress;
    is_read =
        is_read && (question->compares ? write_comparison(runs, question, &profile, body, error)
                                       : dataset_write(&profile, request, body, error));
    profile_fini(&profile);
    return is_read && (!progress_report(progress, 0) || FAIL(error, "the reading was given up"));
}

bool answer_write(const struct viewed_runs *runs, const char *query, struct progress progress,
                  struct buffer *body, struct error *error)
{
    struct question question;
    bool is_answered = question_parse(query, &runs->selection, &question, error) &&
                       write_parts(runs, &question, progress, body, error);
    question_fini(&question);
    return is_answered;
}
