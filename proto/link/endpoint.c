#include "link/endpoint.h"

#include "common/file.h"
#include "common/text.h"
#include "link/tls_lock.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>
#include <sodium.h>

#define MAX_PEM_SIZE (4 * MIB)
#define MAX_THREADS 4

// Left alone, nng starts two threads for each core.
static bool start_libraries(struct error *error)
{
#if NNG_MAJOR_VERSION > 1 || NNG_MINOR_VERSION >= 8
    nng_init_set_parameter(NNG_INIT_MAX_TASK_THREADS, MAX_THREADS);
    nng_init_set_parameter(NNG_INIT_MAX_EXPIRE_THREADS, 1);
    nng_init_set_parameter(NNG_INIT_MAX_POLLER_THREADS, 1);
#endif
    tls_lock_install();
    return sodium_init() >= 0 || FAIL(error, "cannot start libsodium");
}

static bool uses_tls(const struct endpoint *endpoint)
{
    return text_starts_with(endpoint->address.scheme, "tls+");
}

static bool read_pem(const char *path, struct buffer *text, struct error *error)
{
    return file_read(path, MAX_PEM_SIZE, text) || FAIL(error, "cannot read %s: %m", path);
}

static bool load_identity(nng_tls_config *config, const struct tls_files *files,
                          struct error *error)
{
    const char *key_path = files->key ? files->key : files->certificate;
    struct buffer certificate = {0}, key = {0};
    bool is_loaded =
        read_pem(files->certificate, &certificate, error) && read_pem(key_path, &key, error) &&
        (nng_tls_config_own_cert(config, buffer_text(&certificate), buffer_text(&key), NULL) == 0 ||
         FAIL(error, "%s must hold a PEM certificate, and %s its key with no password",
              files->certificate, key_path));
    buffer_fini(&certificate);
    buffer_fini(&key);
    return is_loaded;
}

static bool load_authorities(nng_tls_config *config, const char *path, struct error *error)
{
    struct buffer chain = {0};
    bool is_loaded = read_pem(path, &chain, error) &&
                     (nng_tls_config_ca_chain(config, buffer_text(&chain), NULL) == 0 ||
                      FAIL(error, "%s must hold PEM certificates", path));
    buffer_fini(&chain);
    return is_loaded;
}

// Null for a plain address. Free it even on failure.
static bool configure_tls(const struct endpoint *endpoint, bool is_listener,
                          nng_tls_config **config, struct error *error)
{
    const struct tls_files *files = &endpoint->tls;
    *config = NULL;
    if (!start_libraries(error))
        return false;
    if (!uses_tls(endpoint))
        return true;
    int status =
        nng_tls_config_alloc(config, is_listener ? NNG_TLS_MODE_SERVER : NNG_TLS_MODE_CLIENT);
    if (!status && !is_listener)
        status = nng_tls_config_server_name(*config, endpoint->address.host);
    if (!status)
        status = nng_tls_config_auth_mode(*config, files->authorities ? NNG_TLS_AUTH_MODE_REQUIRED
                                                                      : NNG_TLS_AUTH_MODE_NONE);
    if (status)
        return FAIL(error, "this build of nng cannot do TLS: %s", nng_strerror(status));
    return (!files->certificate || load_identity(*config, files, error)) &&
           (!files->authorities || load_authorities(*config, files->authorities, error));
}

static void release_tls(nng_tls_config *config)
{
    if (config)
        nng_tls_config_free(config);
}

bool endpoint_parse(const char *text, bool is_listener, struct endpoint *endpoint,
                    struct error *error)
{
    const struct tls_files *files = &endpoint->tls;
    if (!address_parse(text, &endpoint->address, error))
        return false;
    if (!uses_tls(endpoint))
        return !(files->certificate || files->key || files->authorities) ||
               FAIL(error, "certificates need an address that starts with tls+tcp://");
    if (!files->certificate && (is_listener || files->key))
        return FAIL(error, "%s needs --tls-cert", is_listener ? "tls+tcp://" : "--tls-key");
    if (!is_listener && !files->authorities)
        return FAIL(error, "tls+tcp:// needs --tls-ca, to check the coordinator's certificate");
    nng_tls_config *config;
    bool is_usable = configure_tls(endpoint, is_listener, &config, error);
    release_tls(config);
    return is_usable;
}

static int listen_at(const struct address *address, nng_tls_config *tls,
                     nng_stream_listener **listener)
{
    int status = nng_stream_listener_alloc(listener, address_url(address).text);
    if (status)
        return status;
    if ((tls && (status = nng_stream_listener_set_ptr(*listener, NNG_OPT_TLS_CONFIG, tls))) ||
        (status = nng_stream_listener_listen(*listener)))
        nng_stream_listener_free(*listener);
    return status;
}

// An IPv6 socket takes both families, where the kernel has IPv6.
static int listen_everywhere(struct address any, nng_tls_config *tls,
                             nng_stream_listener **listener)
{
    snprintf(any.host, sizeof any.host, "::");
    int status = listen_at(&any, tls, listener);
    snprintf(any.host, sizeof any.host, "0.0.0.0");
    return status == 0 || status == NNG_EADDRINUSE ? status : listen_at(&any, tls, listener);
}

bool endpoint_listen(struct endpoint *endpoint, nng_stream_listener **listener, struct error *error)
{
    struct address *address = &endpoint->address;
    nng_tls_config *tls;
    bool is_configured = configure_tls(endpoint, true, &tls, error);
    int status = !is_configured   ? 0
                 : *address->host ? listen_at(address, tls, listener)
                                  : listen_everywhere(*address, tls, listener);
    release_tls(tls);
    if (status)
        return FAIL(error, "cannot listen on %s: %s; %s", address_display(address).text,
                    nng_strerror(status),
                    status == NNG_EADDRINUSE ? "stop what uses it, or choose another with --listen"
                                             : "check --listen");
    if (is_configured && address->port == 0)
        nng_stream_listener_get_int(*listener, NNG_OPT_TCP_BOUND_PORT, &address->port);
    return is_configured;
}

bool endpoint_prepare_dial(const struct endpoint *endpoint, nng_stream_dialer **dialer,
                           struct error *error)
{
    nng_tls_config *tls;
    bool is_configured = configure_tls(endpoint, false, &tls, error);
    int status =
        is_configured ? nng_stream_dialer_alloc(dialer, address_url(&endpoint->address).text) : 0;
    if (is_configured && tls && !status &&
        (status = nng_stream_dialer_set_ptr(*dialer, NNG_OPT_TLS_CONFIG, tls)))
        nng_stream_dialer_free(*dialer);
    release_tls(tls);
    return status ? FAIL(error, "cannot dial %s: %s", address_display(&endpoint->address).text,
                         nng_strerror(status))
                  : is_configured;
}
