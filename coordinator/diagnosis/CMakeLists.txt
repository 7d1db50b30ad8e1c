add_module(diagnosis
  SOURCES ballot.c comparison.c cpu.c death.c findings.c gil.c gpu.c holdings.c hotspot.c idle.c memory.c
          omissions.c places.c ranks.c serialization.c side.c straggler.c survey.c wording.c
  USES analysis PkgConfig::cjson)
