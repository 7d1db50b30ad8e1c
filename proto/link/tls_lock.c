#include "link/tls_lock.h"

#include <dlfcn.h>
#include <pthread.h>

// The dynamic linker prefers a program's own functions, so nng calls these two.
int mbedtls_ssl_handshake(void *session);
void mbedtls_ssl_free(void *session);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int (*real_handshake)(void *session);
static void (*real_free)(void *session);

// It returns whenever it would wait for the peer, so a silent one holds up nobody.
int mbedtls_ssl_handshake(void *session)
{
    pthread_mutex_lock(&lock);
    int status = real_handshake(session);
    pthread_mutex_unlock(&lock);
    return status;
}

// An unfinished handshake has keys in the library's one store.
void mbedtls_ssl_free(void *session)
{
    pthread_mutex_lock(&lock);
    real_free(session);
    pthread_mutex_unlock(&lock);
}

void tls_lock_install(void)
{
    if (real_handshake)
        return;
    *(void **)&real_handshake = dlsym(RTLD_NEXT, "mbedtls_ssl_handshake");
    *(void **)&real_free = dlsym(RTLD_NEXT, "mbedtls_ssl_free");
}
