#include "tracing/kineto.h"

#include "common/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME "\0dynolog" // with its NUL

struct header {
    size_t size;
    char type[32];
};

struct request {
    struct header header;
    int32_t kind, pid_count;
    int64_t job;
    int32_t pids[64]; // its own first
};

bool kineto_listen(int *fd, struct error *error)
{
    struct sockaddr_un address = {AF_UNIX, NAME};
    *fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
        bind(*fd, (struct sockaddr *)&address,
             offsetof(struct sockaddr_un, sun_path) + sizeof NAME) == 0)
        return true;
    if (errno == EADDRINUSE)
        error_format(error,
                     "the socket on which PyTorch asks for orders is taken, by dynolog or "
                     "another agent; stop that, or trace through it and use 'profctl merge'");
    else
        error_format(error, "cannot open the socket on which PyTorch asks for orders: %m");
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return false;
}

void kineto_answer(int fd, kineto_orderer *order, void *context)
{
    struct request request = {0};
    struct sockaddr_un caller;
    struct ucred credentials;
    // With room for nothing else, the kernel drops any descriptor that comes with it.
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof credentials)];
    struct msghdr message = {
        &caller,
        sizeof caller,
        .msg_iov = &(struct iovec){&request, sizeof request},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    if (recvmsg(fd, &message, 0) < 0 || !CMSG_FIRSTHDR(&message))
        return;
    memcpy(&credentials, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof credentials);
    request.header.type[sizeof request.header.type - 1] = 0;

    // One that has begun to use a GPU says so, and wants to hear how many others do.
    int32_t gpu_users = 1;
    struct iovec parts[] = {{&request.header, sizeof request.header},
                            {&gpu_users, sizeof gpu_users}};
    if (text_equal(request.header.type, "req")) {
        const char *settings = order(context, credentials.pid, request.pids[0]);
        parts[1] = (struct iovec){(char *)settings, strlen(settings)};
    } else if (!text_equal(request.header.type, "ctxt")) {
        return;
    }
    request.header.size = parts[1].iov_len;
    sendmsg(fd,
            &(struct msghdr){&caller, message.msg_namelen, parts, .msg_iovlen = COUNT_OF(parts)},
            0);
}
