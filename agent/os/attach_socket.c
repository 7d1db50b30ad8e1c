#include "os/attach_socket.h"

#include "common/parse.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool attach_socket_open(const char *name, int *attach_socket_fd, struct error *error)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    if (strlen(name) > MAX_ATTACH_SOCKET_NAME)
        return FAIL(error, "--door may have at most %d bytes", MAX_ATTACH_SOCKET_NAME);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    *attach_socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return (*attach_socket_fd >= 0 &&
            setsockopt(*attach_socket_fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
            bind(*attach_socket_fd, (struct sockaddr *)&address,
                 offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)) == 0) ||
           FAIL(error, "cannot open the socket '%s': %m", name);
}

void attach_socket_answer(int attach_socket_fd,
                          void (*admit)(void *context, pid_t pid, const char *ray_job),
                          void *context)
{
    char text[32] = "", *rest = text;
    struct sockaddr_un caller;
    struct ucred credentials;
    // With room for nothing else, the kernel drops any descriptor that comes with the knock.
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof credentials)];
    struct msghdr knock = {
        &caller,         sizeof caller,          .msg_iov = &(struct iovec){text, sizeof text - 1},
        .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control,
    };
    if (recvmsg(attach_socket_fd, &knock, 0) < 0 || !CMSG_FIRSTHDR(&knock))
        return;
    memcpy(&credentials, CMSG_DATA(CMSG_FIRSTHDR(&knock)), sizeof credentials);
    int64_t pid;
    if (credentials.uid != geteuid() || !parse_integer(strsep(&rest, " "), &pid) || pid < 1 ||
        pid > INT32_MAX)
        return;
    admit(context, (pid_t)pid, rest ? rest : "");
    int size = snprintf(text, sizeof text, "%d", getpid());
    sendto(attach_socket_fd, text, size, 0, (struct sockaddr *)&caller, knock.msg_namelen);
}
