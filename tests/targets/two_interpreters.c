// A server with one thread and two interpreters, between which it swaps. It forks before it serves.
// For each line of its input it runs `first` in one interpreter, and `second` in the other.
#include <Python.h>

#include <sys/wait.h>

#define SLEEPER(name) "import time\ndef " name "():\n time.sleep(0.3)\n"

static void serve(PyThreadState *state, const char *call)
{
    PyEval_RestoreThread(state);
    PyRun_SimpleString(call);
    PyEval_SaveThread();
}

int main(void)
{
    Py_Initialize();
    PyThreadState *first = PyThreadState_Get();
    PyRun_SimpleString(SLEEPER("first"));
    PyThreadState *second = Py_NewInterpreter();
    PyRun_SimpleString(SLEEPER("second"));
    PyEval_SaveThread();
    if (fork())
        return wait(NULL) < 0;
    do {
        puts("");
        fflush(stdout);
        if (getchar() == EOF)
            return EXIT_SUCCESS;
        serve(first, "first()");
        serve(second, "second()");
    } while (1);
}
