// Two functions that spin. The unwinding rules of one crash libunwind.
#define LINK __attribute__((noinline))

LINK static void spin(long turns)
{
    for (long turn = 0; turn < turns; turn++)
        __asm__ volatile("");
}

void sound(long turns)
{
    spin(turns);
    __asm__ volatile("");
}

void damaged(long turns)
{
    __asm__ volatile(
        ".cfi_escape 9, 3, 255, 255, 255, 255, 255, 127"); // saved in register 2^42 - 1
    spin(turns);
    __asm__ volatile("");
}
