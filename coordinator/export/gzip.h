#pragma once

#include <stdio.h>

// What is written to the result goes to `stream` compressed. Closing it leaves `stream` open.
FILE *gzip_open(FILE *stream);
