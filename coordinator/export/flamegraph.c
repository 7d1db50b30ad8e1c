// A flame graph as a picture, with no script, so that it shows wherever pictures do.
#include "export/flamegraph.h"

#include "common/text.h"
#include "export/fold.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define WIDTH 1200.0
#define ROW_HEIGHT 17
#define TOP 30
#define MIN_BOX_WIDTH 0.1
#define CHARACTER_WIDTH 6.7
#define UNCHANGED 0.1

struct box {
    uint32_t parent, frame; // the key; the frame has no line
    uint32_t depth;
    int64_t count;
    double seconds[2]; // in a comparison
    double x, next_x;  // its own, and its next child's
    const char *name;
};

struct graph {
    struct dictionary *dictionary;
    const char *unit; // or null in a comparison
    struct intern keys;
    ARRAY(struct box) boxes; // the root first, and each after its parent
};

static uint32_t find_box(struct graph *graph, uint32_t parent, uint32_t frame)
{
    uint32_t key[] = {parent, frame}, id = 1 + intern_add(&graph->keys, key, sizeof key);
    if (id == graph->boxes.count) {
        struct box box = {parent, frame, .depth = graph->boxes.items[parent].depth + 1};
        array_push(&graph->boxes, box);
    }
    return id;
}

static void add_to_box(struct box *box, int64_t count, const double seconds[2])
{
    box->count += count;
    box->seconds[BEFORE] += seconds[BEFORE];
    box->seconds[AFTER] += seconds[AFTER];
}

static void add_fold(struct graph *graph, const struct fold *fold, const double seconds[2])
{
    uint32_t frames[MAX_FOLD_DEPTH], box = 0;
    size_t depth = fold_unwind(graph->dictionary, fold, frames);
    add_to_box(graph->boxes.items, fold->count, seconds);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = dictionary_frame(graph->dictionary, frames[i]);
        frame.line = frame.line == NATIVE_LINE ? NATIVE_LINE : 0;
        box = find_box(graph, box, dictionary_add_frame(graph->dictionary, frame));
        add_to_box(&graph->boxes.items[box], fold->count, seconds);
    }
}

struct colour {
    int hue, saturation, lightness;
};

// Orange and blue, which nearly everybody can tell apart.
static struct colour colour_of_change(const struct box *box)
{
    double change = (box->seconds[AFTER] - box->seconds[BEFORE]) /
                    MAX(box->seconds[AFTER], box->seconds[BEFORE]);
    return (struct colour){change > 0 ? 22 : 208, fabs(change) < UNCHANGED ? 0 : 90,
                           (int)(90 - 32 * fabs(change))};
}

static void write_box(const struct graph *graph, const struct box *box, double width, FILE *stream)
{
    struct frame frame =
        box->depth ? dictionary_frame(graph->dictionary, box->frame) : (struct frame){0};
    const char *file = dictionary_string(graph->dictionary, frame.file);
    int shade = (int)(hash_bytes(0, file, strlen(file)) % 24);
    struct colour colour = {shade + (frame.line == NATIVE_LINE ? 190 : 22), *file ? 80 : 0, 76};
    int y = TOP + (int)box->depth * ROW_HEIGHT;
    fputs("<g><title>", stream);
    text_write_markup(stream, box->name, SIZE_MAX);
    if (*file) {
        fputs(" (", stream);
        text_write_markup(stream, file, SIZE_MAX);
        fputs(")", stream);
    }
    if (graph->unit) {
        fprintf(stream, ": %" PRId64 " %s, %.2f%%</title>", box->count, graph->unit,
                100 * width / WIDTH);
    } else {
        fprintf(stream, ": %.3f s to %.3f s</title>", box->seconds[BEFORE], box->seconds[AFTER]);
        colour = colour_of_change(box);
    }
    fprintf(stream,
            "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"hsl(%d,%d%%,%d%%)\"/>",
            box->x, y, width, ROW_HEIGHT - 1, colour.hue, colour.saturation, colour.lightness);
    if (width > 4 * CHARACTER_WIDTH) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%d\">", box->x + 3, y + ROW_HEIGHT - 5);
        text_write_markup(stream, box->name, (size_t)((width - 6) / CHARACTER_WIDTH));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static int by_depth_and_name(const void *a, const void *b)
{
    const struct box *first = *(struct box *const *)a, *second = *(struct box *const *)b;
    int order = COMPARE(first->depth, second->depth);
    order = order ? order : strcmp(first->name, second->name);
    return order ? order : COMPARE(first, second);
}

// Finishes it too.
static void write_graph(struct graph *graph, const char *title, FILE *stream)
{
    double scale = WIDTH / (double)MAX(graph->boxes.items->count, 1);
    ARRAY(struct box *) shown = {0};
    int height = 0;
    array_each(box, &graph->boxes) {
        box->name =
            box->depth ? dictionary_string(graph->dictionary,
                                           dictionary_frame(graph->dictionary, box->frame).function)
                       : "all";
        if (box->depth && (double)box->count * scale < MIN_BOX_WIDTH)
            continue;
        array_push(&shown, box);
        height = MAX(height, TOP + (int)(box->depth + 1) * ROW_HEIGHT);
    }
    array_sort(&shown, by_depth_and_name);
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%d\" "
            "font-family=\"monospace\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
            "<text x=\"3\" y=\"19\" font-size=\"14\">%s</text>\n",
            WIDTH, height, title);
    array_each(each, &shown) {
        struct box *box = *each, *parent = &graph->boxes.items[box->parent];
        double width = box->depth ? (double)box->count * scale : WIDTH;
        box->x = box->next_x = parent->next_x;
        parent->next_x += box->depth ? width : 0;
        write_box(graph, box, width, stream);
    }
    fputs("</svg>\n", stream);
    array_fini(&shown);
    array_fini(&graph->boxes);
    intern_fini(&graph->keys);
}

bool export_flamegraph(struct profile *profile, const struct export_options *options, FILE *stream,
                       struct error *error)
{
    struct graph graph = {&profile->dictionary,
                          .unit = metric_specs[options->metric].is_memory ? "bytes" : "samples"};
    fold_list folds = {0};
    folds_collect(profile, options, &folds);
    array_push(&graph.boxes, (struct box){0});
    array_each(fold, &folds)
        add_fold(&graph, fold, (double[2]){0});
    write_graph(&graph, metric_specs[options->metric].title, stream);
    array_fini(&folds);
    return profile_check(profile, error);
}

void flamegraph_write_comparison(struct comparison *comparison, FILE *stream)
{
    struct graph graph = {.dictionary = &comparison->dictionary};
    array_push(&graph.boxes, (struct box){0});
    array_each(each, &comparison->stacks) {
        int64_t microseconds = llround((each->seconds[BEFORE] + each->seconds[AFTER]) / 2 * 1e6);
        add_fold(&graph, &(struct fold){.stack = each->stack, .count = microseconds},
                 each->seconds);
    }
    write_graph(&graph, "From A to B: orange grew, blue shrank, grey changed by under a tenth",
                stream);
}
