// Spins for 20 ms, as CUDA does while it waits for a GPU.
#include <time.h>

int spin(void);

int spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) {
    }
    return 0;
}
