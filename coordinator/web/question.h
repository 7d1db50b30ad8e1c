// What the page asks for, from the query of its URL. web/page/answers.js writes it.
#pragma once

#include "export/page/dataset.h"

struct question {
    unsigned parts;
    const char *file; // or null
    int run;          // BEFORE or AFTER
    struct selection selection;
    bool compares;
    struct time_range earlier; // to compare with; zeroed for the selection's own
    struct arena arena;
};

// The page narrows `given`, whose lists must outlive the question. Finish it either way.
MUST_CHECK bool question_parse(const char *query, const struct selection *given,
                               struct question *question, struct error *error);
void question_fini(struct question *question);
