// Prints rules in the notation of `readelf --debug-dump=frames-interp`: those of the frame, the
// preserved registers and the return address, for each address that standard input gives. These are
// as in the file of the library that is mapped there.
//
// usage: print_rules PID MAPPED_ADDRESS
#include "common/clock.h"
#include "native/libraries.h"
#include "native/rule.h"

#include <stdio.h>
#include <stdlib.h>

static void print_recipe(const struct recipe *recipe)
{
    if (recipe->kind == RECIPE_FRAME)
        printf(" %c%+d", recipe->is_address ? 'c' : 'v', recipe->offset);
    else if (recipe->kind == RECIPE_REGISTER)
        printf(" r%d%+d", recipe->register_number, recipe->offset);
    else if (recipe->kind == RECIPE_EXPRESSION)
        printf(recipe->expression_size ? " exp" : " too-long");
    else
        printf(" u");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_USAGE;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    remote_address mapped = strtoull(argv[2], NULL, 16);
    struct process_memory process;
    struct libraries libraries;
    libraries_init(&libraries, pid, &process.memory);
    bool is_open =
        process_memory_open(&process, pid, mapped) && !libraries_refresh(&libraries, HOUR, false);
    const struct library *library = is_open ? libraries_find(&libraries, mapped) : NULL;
    for (char line[32]; library && fgets(line, sizeof line, stdin); putchar('\n')) {
        struct rule rule = rule_find(&process.memory, library->image.unwind_index,
                                     library->image.bias + strtoull(line, NULL, 16));
        print_recipe(&rule.frame);
        for (size_t i = 0; i < PRESERVED_COUNT; i++)
            print_recipe(&rule.preserved[i]);
        print_recipe(&rule.return_address);
    }
    libraries_fini(&libraries);
    process_memory_close(&process);
    return library ? EXIT_DONE : EXIT_FAILED;
}
