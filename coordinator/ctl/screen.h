// The terminal, for a view that redraws itself, and leaves it as it was.
#pragma once

#include "common/base.h"

#include <termios.h>

struct screen {
    int signal_fd, key_fd; // the second is -1 if there is no keyboard
    struct termios before;
    bool has_begun;
};

enum screen_event {
    SCREEN_DUE,
    SCREEN_RESIZED,
    SCREEN_QUIT
};

// Call it before any thread starts, since it takes over the signals that would end the program.
void screen_init(struct screen *screen);
void screen_fini(struct screen *screen);

// Clears it, and returns its height. Print the frame to stdout; what is too wide is cut.
int screen_begin_frame(struct screen *screen);
enum screen_event screen_wait(struct screen *screen, int64_t deadline_ns);
