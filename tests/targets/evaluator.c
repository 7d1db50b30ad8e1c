// A frame evaluator (PEP 523) that does as a compiler would. For a function called `compiling` it
// first calls back into Python. One called `copied` it runs from a copy of its frame on the heap.
// Neither may return, which spares us the cleaning up.
#define Py_BUILD_CORE 1
#include <Python.h>

#include <internal/pycore_frame.h>
#include <stdbool.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

static PyObject *compiler;

static bool is_named(const PyCodeObject *code, const char *name)
{
    return PyUnicode_CompareWithASCIIString(code->co_name, name) == 0;
}

static PyObject *evaluate(PyThreadState *thread, _PyInterpreterFrame *frame, int is_throwing)
{
#if PY_MINOR_VERSION >= 13
    const PyCodeObject *code = _PyFrame_GetCode(frame);
#else
    const PyCodeObject *code = frame->f_code;
#endif
    if (is_named(code, "compiling"))
        PyObject_CallNoArgs(compiler);
    if (is_named(code, "copied")) {
        size_t size = sizeof *frame + (code->co_nlocalsplus + code->co_stacksize) * sizeof(void *);
        _PyInterpreterFrame *copy = memcpy(malloc(size), frame, size);
#if PY_MINOR_VERSION >= 14
        copy->stackpointer = copy->localsplus + (frame->stackpointer - frame->localsplus);
#endif
        frame = copy;
    }
    return _PyEval_EvalFrameDefault(thread, frame, is_throwing);
}

void evaluator_install(PyObject *callback)
{
    compiler = callback;
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
}
