#include "export/comparison.h"
#include "export/findings.h"
#include "export/gzip.h"
#include "export/heaps.h"
#include "export/page/writer.h"
#include "export/summary.h"

#include <math.h>

#define MAX_ATTEMPTS 10
#define MAX_BUCKETS 1024 // of a series
#define MAX_HEAPS 16
#define MAX_CHANGES 1000 // of tasks, and of functions

const char *const dataset_part_names[] = {"catalog",  "findings", "sums",  "tasks",   "runs",
                                          "activity", "training", "heaps", "sources", "timeline",
                                          "nodes",    "memory",   NULL};

static cJSON *find_findings(struct profile *profile)
{
    struct coverage coverage;
    struct findings findings;
    coverage_init(&coverage, profile);
    profile_load_jobs(profile);
    findings_init(&findings, profile, &coverage, true);
    cJSON *json = findings_to_json(&findings);
    findings_fini(&findings);
    coverage_fini(&coverage);
    return json;
}

static void write_run(struct writer *writer)
{
    const struct run *run = &writer->profile->run;
    cJSON *json = cJSON_CreateObject();
    summary_describe_run(writer->profile, json);
    cJSON_AddNumberToObject(json, "epoch_seconds", seconds_from_ns(run->started_real_ns));
    cJSON_AddBoolToObject(json, "continuous", run->is_continuous);
    if (!run->is_finished)
        cJSON_AddNumberToObject(
            json, "silent_seconds",
            seconds_from_ns(clock_real_ns() - run->started_real_ns - run->length_ns));
    writer_add_json(writer, "run", json);
}

static void write_comparison(struct writer *writer, struct comparison *comparison)
{
    writer_add_json(writer, "comparison", comparison_to_json(comparison, MAX_CHANGES));
    writer_open_list(writer, "changes");
    array_each(each, &comparison->stacks)
        ADD_NUMBERS(writer,
                    dictionary_copy_stack(&writer->used, &comparison->dictionary, each->stack),
                    llround(each->seconds[BEFORE] * 1e6), llround(each->seconds[AFTER] * 1e6));
    writer_close_list(writer);
}

static void write_parts(struct writer *writer, const struct downsample *downsample, size_t buckets)
{
    const struct dataset_request *request = writer->request;
    unsigned parts = request->parts;
    fprintf(writer->stream, "{\"from\":%.6f,\"to\":%.6f", seconds_from_ns(writer->range.start_ns),
            seconds_from_ns(writer->range.end_ns));
    write_run(writer);
    if (parts & PART_CATALOG)
        write_catalog(writer);
    if (parts & PART_FINDINGS)
        writer_add_json(writer, "findings", cJSON_Duplicate(request->findings, true));
    if (parts & (PART_TASKS | PART_RUNS))
        write_tasks(writer); // before the timeline, so that each run keeps its key
    if (parts & PART_SUMS)
        write_sums(writer, parts & PART_SOURCES && sources_have_versions(writer));
    if (parts & PART_ACTIVITY)
        write_activity(writer);
    if (parts & PART_TRAINING)
        write_training(writer);
    if (parts & PART_HEAPS) {
        cJSON *heaps = heaps_create();
        heaps_add_profile(heaps, writer->profile, MAX_HEAPS);
        writer_add_json(writer, "heaps", heaps);
    }
    if (parts & PART_TIMELINE)
        write_timeline(writer, downsample);
    if (parts & (PART_TIMELINE | PART_NODES | PART_MEMORY))
        write_series(writer, buckets);
    if (request->comparison)
        write_comparison(writer, request->comparison);
    if (parts & PART_SOURCES)
        write_sources(writer);
    writer_add_tables(writer);
    putc('}', writer->stream);
}

bool dataset_write(struct profile *profile, struct dataset_request request,
                   struct buffer *compressed, struct error *error)
{
    struct downsample downsample = {0};
    cJSON *findings = NULL;
    if (request.parts & PART_TIMELINE)
        downsample_init(&downsample, profile, dataset_range(profile), request.max_rows,
                        request.parts & PART_AMOUNTS);
    if (request.parts & PART_FINDINGS && !request.findings)
        request.findings = findings = find_findings(profile);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        buffer_truncate(compressed, 0);
        FILE *sink = buffer_open_stream(compressed), *stream = gzip_open(sink);
        struct writer writer;
        writer_init(&writer, profile, &request, stream);
        write_parts(&writer, &downsample, MAX_BUCKETS >> attempt);
        writer_fini(&writer);
        fclose(stream);
        fclose(sink);
        if (compressed->size <= request.max_bytes || !(request.parts & PART_TIMELINE))
            break;
        downsample_shrink(&downsample);
        request.max_rows = downsample.limit;
    }
    cJSON_Delete(findings);
    downsample_fini(&downsample);
    return profile_check(profile, error);
}
