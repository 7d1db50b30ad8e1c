// Each takes its own name as argv[0], and returns the exit status.
#pragma once

int command_answer(char **argv);
int command_cut(char **argv);
int command_diff(char **argv);
int command_doctor(char **argv);
int command_dump(char **argv);
int command_export(char **argv);
int command_flush(char **argv);
int command_heap(char **argv);
int command_jobs(char **argv);
int command_mcp(char **argv);
int command_merge(char **argv);
int command_pause(char **argv);
int command_record(char **argv);
int command_report(char **argv);
int command_resume(char **argv);
int command_rows(char **argv);
int command_set(char **argv);
int command_status(char **argv);
int command_steps(char **argv);
int command_stop(char **argv);
int command_token(char **argv);
int command_top(char **argv);
int command_trace(char **argv);
int command_upload(char **argv);
int command_view(char **argv);
