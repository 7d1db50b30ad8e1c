add_module(findings
  SOURCES collector.c comparison.c cores.c cpu.c culprit.c deadlock.c death.c diff_input.c elapsed.c
          event_loop.c findings.c focus.c gaps.c gil.c gpu.c hang.c hotspot.c idle.c killer.c leak.c
          leak_origin.c line_sums.c lock.c memory.c memory_facts.c place.c ranks.c repeated_set_up.c
          retained_memory.c row_wise.c rules.c run_stats.c serial_tasks.c serial_waits.c
          serialization.c slow_stage.c slow_steps.c slowing.c small_tasks.c source_lines.c spill.c
          standstill.c start_up.c straggler.c tally.c training.c training_changes.c training_ranks.c
          training_wording.c verdict.c wording.c
  USES common facts json model query rules trace wire
  LIBRARIES PkgConfig::cjson)
