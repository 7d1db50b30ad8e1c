// A program of another name that runs Python. Built with LATE, the path of a libpython, it loads
// that only after a line on its input.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef LATE
int Py_BytesMain(int argc, char **argv);
#endif

int main(int argc, char **argv)
{
#ifdef LATE
    puts("waiting");
    fflush(stdout);
    void *library = getchar() == EOF ? NULL : dlopen(LATE, RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) =
        library ? (int (*)(int, char **))dlsym(library, "Py_BytesMain") : NULL;
    return run ? run(argc, argv) : EXIT_FAILURE;
#else
    return Py_BytesMain(argc, argv);
#endif
}
