add_module(findings
  SOURCES code_sites.c comparison.c cpu.c death.c findings.c gaps.c gil.c gpu.c hotspot.c idle.c
          line_sums.c memory.c ranks.c retained_memory.c serialization.c side.c straggler.c
          survey.c wording.c
  USES codec common model query store wire
  LIBRARIES PkgConfig::cjson)
