#include "ctl/screen.h"

#include "common/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

// The other buffer, no wrapping, no cursor.
#define ENTER "\033[?1049h\033[?7l\033[?25l"
#define LEAVE "\033[?25h\033[?7h\033[?1049l"
#define CLEAR "\033[H\033[J"
#define DEFAULT_HEIGHT 24

void screen_init(struct screen *screen)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&signals, caught[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    *screen = (struct screen){signalfd(-1, &signals, SFD_CLOEXEC), .key_fd = -1};
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ); // so that a frame does not flicker line by line
}

static void enter(struct screen *screen)
{
    screen->has_begun = true;
    fputs(ENTER, stdout);
    if (tcgetattr(STDIN_FILENO, &screen->before) != 0)
        return;
    struct termios by_key = screen->before;
    by_key.c_lflag &= ~(ICANON | ECHO);
    tcsetattr(screen->key_fd = STDIN_FILENO, TCSANOW, &by_key);
}

static void leave(struct screen *screen)
{
    if (screen->key_fd >= 0)
        tcsetattr(screen->key_fd, TCSANOW, &screen->before);
    if (screen->has_begun)
        fputs(LEAVE, stdout);
    fflush(stdout);
    screen->has_begun = false;
}

void screen_fini(struct screen *screen)
{
    leave(screen);
    close(screen->signal_fd);
}

int screen_begin_frame(struct screen *screen)
{
    struct winsize size = {0};
    if (!screen->has_begun)
        enter(screen);
    fputs(CLEAR, stdout);
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row ? size.ws_row : DEFAULT_HEIGHT;
}

static enum screen_event take_signal(struct screen *screen)
{
    struct signalfd_siginfo caught;
    if (read(screen->signal_fd, &caught, sizeof caught) != sizeof caught)
        return SCREEN_QUIT;
    if (caught.ssi_signo == SIGTSTP) {
        leave(screen);
        raise(SIGSTOP);
    }
    return caught.ssi_signo == SIGWINCH || caught.ssi_signo == SIGTSTP ? SCREEN_RESIZED
                                                                       : SCREEN_QUIT;
}

enum screen_event screen_wait(struct screen *screen, int64_t deadline_ns)
{
    struct pollfd watched[] = {{screen->signal_fd, .events = POLLIN},
                               {screen->key_fd, .events = POLLIN}};
    for (int64_t left_ns; (left_ns = deadline_ns - clock_monotonic_ns()) > 0;) {
        char key;
        poll(watched, COUNT_OF(watched), (int)(left_ns / MILLISECOND) + 1);
        if (watched[0].revents)
            return take_signal(screen);
        if (watched[1].revents && (read(screen->key_fd, &key, 1) != 1 || key == 'q' || key == 'Q'))
            return SCREEN_QUIT;
    }
    return SCREEN_DUE;
}
