add_module(analysis SOURCES alignment.c findings.c profile.c ranking.c totals.c USES recording)
