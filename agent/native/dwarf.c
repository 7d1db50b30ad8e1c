#include "native/dwarf.h"

struct view dwarf_take(struct dwarf *dwarf, uint64_t size)
{
    struct view taken = {dwarf->rest.bytes, size <= dwarf->rest.size ? size : 0};
    dwarf->is_cut |= taken.size != size;
    dwarf->rest = view_from(dwarf->rest, size);
    return taken;
}

struct view dwarf_take_block(struct dwarf *dwarf)
{
    return dwarf_take(dwarf, dwarf_take_unsigned(dwarf, LEB128));
}

static uint64_t take_number(struct dwarf *dwarf, size_t size, unsigned *bits)
{
    *bits = 8 * size;
    if (size != LEB128)
        return view_field(dwarf_take(dwarf, size), 0, size);
    uint64_t value = 0;
    for (uint8_t byte = 0x80; byte & 0x80 && *bits < 64; *bits += 7) {
        byte = view_byte(dwarf_take(dwarf, 1), 0);
        value |= (uint64_t)(byte & 0x7f) << *bits;
    }
    return value;
}

uint64_t dwarf_take_unsigned(struct dwarf *dwarf, size_t size)
{
    unsigned bits;
    return take_number(dwarf, size, &bits);
}

int64_t dwarf_take_signed(struct dwarf *dwarf, size_t size)
{
    unsigned bits;
    uint64_t value = take_number(dwarf, size, &bits), sign = UINT64_C(1) << (MIN(bits, 64) - 1);
    return (int64_t)((value ^ sign) - sign);
}
