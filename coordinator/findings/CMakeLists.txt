add_module(findings
  SOURCES comparison.c cpu.c death.c diff_input.c event_loop.c findings.c gaps.c gil.c gpu.c
          hotspot.c idle.c killer.c leak.c leak_origin.c line_sums.c memory.c memory_facts.c ranks.c retained_memory.c rules.c run_stats.c
          serialization.c source_lines.c spill.c straggler.c culprit.c deadlock.c hang.c standstill.c slow_steps.c tally.c training.c training_changes.c training_ranks.c training_wording.c wording.c
  USES common facts model query rules trace wire
  LIBRARIES PkgConfig::cjson)
