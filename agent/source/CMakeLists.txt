add_module(source
  SOURCES evidence.c git.c literals.c notebook.c
  USES common cpython os)
