add_module(sampling
  SOURCES allocation_sites.c asyncio_runs.c attachments.c budget.c code_origin.c core_reader.c
          dump.c exit_report.c gpu_attribution.c gpus.c loop_tail.c memory_attribution.c
          native_sampler.c pacing.c recorder.c sampler.c source_files.c sources.c spans.c stalls.c
          step_clock.c target.c task_inheritance.c thread.c thread_cpu.c thread_stack.c
          thread_table.c thread_task.c trainer.c waits.c
  USES codec common counters cpython discovery frameworks model native os rules source wire)
