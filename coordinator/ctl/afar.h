// A reading command whose RUN is a coordinator's address. The coordinator runs it.
#pragma once

#include "ctl/remote.h"

// The address among a command's arguments, if it is a reading command that has one; or null.
const char *afar_find_address(char **argv);
int afar_run(char **argv, const char *address); // returns the exit status

// As remote_open(), with the token and TLS options in `options`, which ends with null, and in the
// environment.
MUST_CHECK int afar_open(char **options, const char *address, struct remote **remote);
