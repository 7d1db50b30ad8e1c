add_module(source
  SOURCES evidence.c git.c literals.c
  USES common cpython os)
