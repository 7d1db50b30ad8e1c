// nng runs TLS handshakes on several threads, and conda-forge's Mbed TLS is built without locks.
// Two at once then spoil the key that they share, so here they take turns.
#pragma once

// Call it before the first connection.
void tls_lock_install(void);
