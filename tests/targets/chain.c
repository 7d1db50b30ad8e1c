// An extension whose call chains are known. natives.py drives it.
#include <Python.h>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINK __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) void burn(long turns)
{
    for (long turn = 0; turn < turns; turn++)
        NO_TAIL_CALL();
}

// shapes::Grid<int>::fill(long)
static void fill(long turns) __asm__("_ZN6shapes4GridIiE4fillEl");

LINK static void fill(long turns)
{
    burn(turns);
}

LINK static void inner(long turns)
{
    volatile char locals[200] = {0};
    if (turns)
        fill(turns);
    else
        sleep(1000 + locals[0]);
    NO_TAIL_CALL();
}

LINK static void outer(long turns)
{
    inner(turns);
    NO_TAIL_CALL();
}

static PyObject *hold(PyObject *module, PyObject *turns)
{
    (void)module;
    outer(PyLong_AsLong(turns));
    Py_RETURN_NONE;
}

static PyObject *release(PyObject *module, PyObject *turns)
{
    (void)module;
    long count = PyLong_AsLong(turns);
    PyThreadState *state = PyEval_SaveThread();
    outer(count);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

LINK static PyObject *relay(PyObject *function)
{
    PyObject *result = PyObject_CallObject(function, NULL);
    NO_TAIL_CALL();
    return result;
}

static PyObject *call_back(PyObject *module, PyObject *function)
{
    (void)module;
    PyObject *result = relay(function);
    NO_TAIL_CALL();
    return result;
}

static PyObject *left(PyObject *module, PyObject *turns)
{
    (void)module;
    burn(PyLong_AsLong(turns));
    Py_RETURN_TRUE;
}

static PyObject *right(PyObject *module, PyObject *turns)
{
    (void)module;
    burn(PyLong_AsLong(turns));
    Py_RETURN_FALSE;
}

// Like a BLAS kernel: it moves the stack pointer, and its unwinding rules do not say so.
void kernel(long turns);
#ifdef __aarch64__
__asm__(".text\n.type kernel, @function\nkernel: .cfi_startproc\n"
        "str x30, [sp, -16]!\nmov x30, 0\n1: subs x0, x0, 1\nb.ne 1b\nldr x30, [sp], 16\nret\n"
        ".cfi_endproc\n.size kernel, . - kernel");
#else
__asm__(".text\n.type kernel, @function\nkernel: .cfi_startproc\n"
        "push $0\n1: dec %rdi\njnz 1b\npop %rdi\nret\n.cfi_endproc\n.size kernel, . - kernel");
#endif

static PyObject *opaque(PyObject *module, PyObject *turns)
{
    (void)module;
    kernel(PyLong_AsLong(turns));
    Py_RETURN_NONE;
}

// syscall() is a leaf: on arm64 it does not save its return address.
LINK static void wait_in_leaf(void)
{
    syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    NO_TAIL_CALL();
}

LINK static void above_leaf(void)
{
    volatile char locals[200] = {0};
    wait_in_leaf();
    locals[0]++;
}

static PyObject *park(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    PyThreadState *state = PyEval_SaveThread();
    above_leaf();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static void *pool_worker(void *nothing)
{
    pthread_setname_np(pthread_self(), "pool");
    outer(LONG_MAX);
    return nothing;
}

static PyObject *start_pool(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    pthread_t thread;
    return PyLong_FromLong(pthread_create(&thread, NULL, pool_worker, NULL));
}

PyMODINIT_FUNC PyInit_chain(void)
{
    static PyMethodDef methods[] = {
        {"hold", hold, METH_O, NULL},
        {"release", release, METH_O, NULL},
        {"call_back", call_back, METH_O, NULL},
        {"left", left, METH_O, NULL},
        {"right", right, METH_O, NULL},
        {"opaque", opaque, METH_O, NULL},
        {"park", park, METH_NOARGS, NULL},
        {"start_pool", start_pool, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "chain",
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
