// A flame graph as a picture, with no script, so that it shows wherever pictures do.
#include "export/fold.h"

#include "common/text.h"

#include <inttypes.h>
#include <string.h>

#define WIDTH 1200.0
#define ROW_HEIGHT 17
#define TOP 30
#define MIN_BOX_WIDTH 0.1
#define CHARACTER_WIDTH 6.7

struct box {
    uint32_t parent, frame; // the key; the frame has no line
    uint32_t depth;
    int64_t count;
    double x, next_x; // its own, and its next child's
    const char *name;
};

struct graph {
    struct dictionary *dictionary;
    struct intern keys;
    ARRAY(struct box) boxes; // the root first, and each after its parent
};

static uint32_t add_to_box(struct graph *graph, uint32_t parent, uint32_t frame, int64_t count)
{
    uint32_t key[] = {parent, frame}, id = 1 + intern_add(&graph->keys, key, sizeof key);
    if (id == graph->boxes.count) {
        struct box box = {parent, frame, .depth = graph->boxes.items[parent].depth + 1};
        array_push(&graph->boxes, box);
    }
    graph->boxes.items[id].count += count;
    return id;
}

static void add_fold(struct graph *graph, const struct fold *fold)
{
    uint32_t frames[MAX_FOLD_DEPTH], box = 0;
    size_t depth = fold_unwind(graph->dictionary, fold, frames);
    graph->boxes.items->count += fold->count;
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = dictionary_frame(graph->dictionary, frames[i]);
        frame.line = frame.line == NATIVE_LINE ? NATIVE_LINE : 0;
        box = add_to_box(graph, box, dictionary_add_frame(graph->dictionary, frame), fold->count);
    }
}

static void write_box(const struct graph *graph, const struct box *box, double width,
                      const char *unit, FILE *stream)
{
    struct frame frame =
        box->depth ? dictionary_frame(graph->dictionary, box->frame) : (struct frame){0};
    const char *file = dictionary_string(graph->dictionary, frame.file);
    unsigned shade = hash_bytes(0, file, strlen(file)) % 24;
    int y = TOP + (int)box->depth * ROW_HEIGHT;
    fputs("<g><title>", stream);
    text_write_markup(stream, box->name, SIZE_MAX);
    if (*file) {
        fputs(" (", stream);
        text_write_markup(stream, file, SIZE_MAX);
        fputs(")", stream);
    }
    fprintf(stream, ": %" PRId64 " %s, %.2f%%</title>", box->count, unit, 100 * width / WIDTH);
    fprintf(stream,
            "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"hsl(%u,%d%%,76%%)\"/>",
            box->x, y, width, ROW_HEIGHT - 1, shade + (frame.line == NATIVE_LINE ? 190 : 22),
            *file ? 80 : 0);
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

static void write_graph(struct graph *graph, const char *title, const char *unit, FILE *stream)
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
        write_box(graph, box, width, unit, stream);
    }
    fputs("</svg>\n", stream);
    array_fini(&shown);
}

bool export_flamegraph(struct profile *profile, const struct export_options *options, FILE *stream,
                       struct error *error)
{
    static const char *const titles[] = {"Wall time", "Growth of memory",
                                         "GPU time, by a coarse estimate"};
    struct graph graph = {.dictionary = &profile->dictionary};
    fold_list folds = {0};
    bool collected = folds_collect(profile, options, &folds, error);
    array_push(&graph.boxes, (struct box){0});
    array_each(fold, &folds)
        add_fold(&graph, fold);
    write_graph(&graph, titles[options->metric],
                options->metric == METRIC_MEMORY ? "bytes" : "samples", stream);
    array_fini(&folds);
    array_fini(&graph.boxes);
    intern_fini(&graph.keys);
    return collected;
}
