#pragma once

// The file of the certificate authorities that HTTPS trusts, or null for libcurl's own choice. A
// portable build's libcurl knows only the paths of the machine that built it.
const char *authorities_find(void);
