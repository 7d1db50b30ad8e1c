#include "common/parse.h"

#include "common/clock.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_DURATION_NS (HOUR * 24 * 3650)

bool parse_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

bool parse_decimal(const char *text, double *value, const char **rest)
{
    char *end;
    *value = strtod(text, &end);
    *rest = end + strspn(end, " ");
    return end != text && end == text + strspn(text, "0123456789.");
}

// Consumes a unit from `*text`. Zero if there is none.
static int64_t take_unit(const char **text)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {
        {"ms", MILLISECOND}, {"min", MINUTE}, {"m", MINUTE},    {"sec", SECOND},
        {"s", SECOND},       {"h", HOUR},     {"d", 24 * HOUR},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(units[i].name);
        if (strncasecmp(*text, units[i].name, length) == 0) {
            *text += length + strspn(*text + length, " ");
            return units[i].ns;
        }
    }
    return 0;
}

bool parse_duration(const char *text, int64_t *ns)
{
    double total_ns = 0, amount;
    const char *rest = text;
    do {
        bool is_first = rest == text;
        if (!parse_decimal(rest, &amount, &rest))
            return false;
        // Only a lone number means seconds: "1h30" could as well be minutes.
        int64_t unit_ns = is_first && !*rest ? SECOND : take_unit(&rest);
        if (!unit_ns)
            return false;
        total_ns += amount * (double)unit_ns;
    } while (*rest);
    if (total_ns > (double)MAX_DURATION_NS)
        return false;
    *ns = llround(total_ns);
    return true;
}

bool parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    double number;
    const char *unit;
    if (!parse_decimal(text, &number, &unit))
        return false;
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit++)) : NULL;
    bool is_binary = tolower((unsigned char)*unit) == 'i';
    if (!prefix || (unit[is_binary] && strcasecmp(unit + is_binary, "b") != 0))
        return false;
    for (; prefix != prefixes; prefix--)
        number *= is_binary ? 1024 : 1000;
    number *= is_binary ? 1024 : 1000;
    *bytes = number < 1e18 ? (int64_t)number : 0;
    return number < 1e18;
}
