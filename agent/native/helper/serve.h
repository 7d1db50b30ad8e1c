// The helper process, from the inside. helper.h has the reason for it.
#pragma once

// Call it first in main(). Returns unless this process was started as the helper.
void helper_serve_if_asked(char **argv);
