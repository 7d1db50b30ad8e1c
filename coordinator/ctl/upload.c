#include "ctl/commands.h"

#include "common/log.h"
#include "service/parts.h"
#include "store/recording.h"

#include <pthread.h>

struct job {
    struct upload upload;
    const struct run *run;
    struct upload_progress progress;
    struct error error;
    bool is_sent;
};

static void *send_run(void *context)
{
    struct job *job = context;
    job->upload.progress = &job->progress;
    job->is_sent = upload_stopped(&job->upload, job->run, &job->error);
    return NULL;
}

static int send_and_watch(struct job *job)
{
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_run, job) != 0)
        return log_failure(&(struct error){"cannot start a thread"}, EXIT_FAILED);
    for (int64_t shown_bytes = 0;
         pthread_timedjoin_np(sender, NULL, &(struct timespec){.tv_sec = time(NULL) + 2}) != 0;) {
        int64_t done_bytes = job->progress.done_bytes;
        if (done_bytes != shown_bytes)
            log_line("%.1f of %.1f MiB", (double)done_bytes / MIB,
                     (double)job->progress.total_bytes / MIB);
        shown_bytes = done_bytes;
    }
    if (job->is_sent && !job->upload.location.size)
        log_line("all of this store has been uploaded before");
    else if (job->is_sent)
        puts(buffer_text(&job->upload.location));
    else
        log_line("cannot upload: %s; the run is untouched, and the same command tries again",
                 job->error.text);
    buffer_fini(&job->upload.location);
    return job->is_sent ? EXIT_DONE : EXIT_FAILED;
}

static int upload(const char *path, const char *url)
{
    struct recording *recording;
    struct run run;
    struct error error;
    bool is_ready =
        recording_open(path, &recording, &run, &error) &&
        (run.is_finished ||
         FAIL(&error, "%s is unfinished; stop it, or upload a copy that 'profctl merge' makes",
              path));
    int status = is_ready ? send_and_watch(&(struct job){
                                {recording_folder(recording), url, .run_id = run.id}, .run = &run})
                          : log_failure(&error, EXIT_FAILED);
    recording_close(recording);
    return status;
}

int command_upload(char **argv)
{
    const char *run = NULL;
    text_list urls = {0};
    const struct command_spec command = {
        .name = "profctl upload",
        .usage = "RUN URL",
        .about = "Copies a finished run into s3://BUCKET/PREFIX or https://HOST/PATH, and prints "
                 "where it is.",
        .options = (const struct option_spec[]){{0}},
        .argument = &run,
        .argument_name = "RUN",
        .more_arguments = &urls,
    };
    int status;
    struct error error = {"give one URL after the run"};
    if (options_parse(&command, argv, &status))
        status = urls.count == 1 && upload_check_url(*urls.items, &error)
                     ? upload(run, *urls.items)
                     : options_complain(&command, error.text);
    array_fini(&urls);
    return status;
}
