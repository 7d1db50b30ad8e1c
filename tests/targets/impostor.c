// Claims to be the CPython whose PY_VERSION_HEX is VERSION, since no such version can be installed.
#include <stdio.h>
#include <unistd.h>

char _PyRuntime[4096]; // NOLINT(*-reserved-identifier, cert-*)
const unsigned long Py_Version = VERSION;

int main(void)
{
    puts("ready");
    fflush(stdout);
    return pause();
}
