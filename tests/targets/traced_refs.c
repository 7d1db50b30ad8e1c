// Has the first types of a CPython that was built --with-trace-refs, as its headers lay them out.
#define Py_TRACE_REFS
#include <Python.h>

#include <stddef.h>
#include <unistd.h>

// Every field of it that should be a pointer is one.
void *_PyRuntime[512]; // NOLINT(*-reserved-identifier, cert-*)
const unsigned long Py_Version = PY_VERSION_HEX;
PyTypeObject PyCode_Type = {.tp_name = "code",
                            .tp_basicsize = offsetof(PyCodeObject, co_code_adaptive)};

int main(void)
{
    for (size_t i = 0; i < Py_ARRAY_LENGTH(_PyRuntime); i++)
        _PyRuntime[i] = (void *)_PyRuntime;
    puts("ready");
    fflush(stdout);
    return pause();
}
