// Spins for 20 ms, as CUDA does while it waits for a GPU.
#include <time.h>
#include <unistd.h>

int spin(void);
void spin_and_nap(void);

int spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) {
    }
    return 0;
}

void spin_and_nap(void)
{
    while (spin() == 0)
        usleep(20000);
}
