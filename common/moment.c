#include "common/moment.h"

#include "common/clock.h"
#include "common/parse.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define SECONDS_IN_A_DAY (24 * 3600)
#define MAX_DAYS 4000 // of a run
#define FIRST_YEAR 1970
#define LAST_YEAR 2200

// One or two digits, below the limit.
static bool take_number(const char **text, int limit, int *number)
{
    const char *start = *text;
    for (*number = 0; *text < start + 2 && isdigit((unsigned char)**text); ++*text)
        *number = 10 * *number + **text - '0';
    return *text > start && *number < limit;
}

static bool take_mark(const char **text, const char *marks)
{
    bool is_there = **text && strchr(marks, **text);
    *text += is_there;
    return is_there;
}

static bool take_time_of_day(const char **text, int64_t *ns)
{
    int hours, minutes;
    double seconds = 0;
    if (!take_number(text, 24, &hours) || !take_mark(text, ":") ||
        !take_number(text, 60, &minutes) ||
        (take_mark(text, ":") &&
         !(parse_decimal(*text, &seconds, text) && seconds >= 0 && seconds < 61)))
        return false;
    *ns = hours * HOUR + minutes * MINUTE + (int64_t)(seconds * SECOND);
    return true;
}

static bool parse_zone(const char *text, struct moment *moment)
{
    text += strspn(text, " ");
    moment->has_zone = *text;
    if (!*text || !strcasecmp(text, "Z") || !strcasecmp(text, "UTC") || !strcasecmp(text, "GMT"))
        return true;
    int sign = *text == '-' ? -1 : 1, hours, minutes = 0;
    if (!take_mark(&text, "+-") || !take_number(&text, 24, &hours))
        return false;
    take_mark(&text, ":");
    if (*text && !take_number(&text, 60, &minutes))
        return false;
    moment->zone_seconds = sign * (hours * 3600 + minutes * 60);
    return !*text;
}

// Of the moment's time of day, on that date.
static int64_t real_time_on(struct tm date, struct moment moment)
{
    date = (struct tm){.tm_sec = (int)(moment.ns % MINUTE / SECOND),
                       .tm_min = (int)(moment.ns % HOUR / MINUTE),
                       .tm_hour = (int)(moment.ns / HOUR),
                       .tm_mday = date.tm_mday,
                       .tm_mon = date.tm_mon,
                       .tm_year = date.tm_year,
                       .tm_isdst = -1};
    time_t seconds = moment.has_zone ? timegm(&date) - moment.zone_seconds : mktime(&date);
    return seconds * SECOND + moment.ns % SECOND;
}

static bool is_a_real_date(struct tm date)
{
    int day = date.tm_mday, year = 1900 + date.tm_year;
    return year >= FIRST_YEAR && year <= LAST_YEAR && timegm(&date) >= 0 && date.tm_mday == day;
}

bool moment_parse(const char *text, struct moment *moment)
{
    *moment = (struct moment){.kind = *text == '-' ? MOMENT_BEFORE_END : MOMENT_AFTER_START};
    if (parse_duration(text + (*text == '-'), &moment->ns))
        return true;
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    *moment = (struct moment){.kind = rest ? MOMENT_OF_A_DATE : MOMENT_OF_A_DAY};
    if (!rest)
        return take_time_of_day(&text, &moment->ns) && parse_zone(text, moment);
    if (!is_a_real_date(date) ||
        (*rest && !(take_mark(&rest, "Tt ") && take_time_of_day(&rest, &moment->ns) &&
                    parse_zone(rest, moment))))
        return false;
    moment->ns = real_time_on(date, *moment);
    return true;
}

int64_t moment_resolve(struct moment moment, int64_t start_real_ns, int64_t length_ns,
                       int64_t after_ns)
{
    if (moment.kind != MOMENT_OF_A_DAY)
        return moment.kind == MOMENT_BEFORE_END  ? length_ns - moment.ns
               : moment.kind == MOMENT_OF_A_DATE ? moment.ns - start_real_ns
                                                 : moment.ns;
    struct tm date;
    localtime_r(&(time_t){start_real_ns / SECOND - 2 * SECONDS_IN_A_DAY}, &date);
    int64_t best_ns = 0, least_distance_ns = INT64_MAX;
    int64_t days = MIN(length_ns / SECOND / SECONDS_IN_A_DAY, MAX_DAYS) + 5;
    for (; days-- > 0; date.tm_mday++) {
        int64_t ns = real_time_on(date, moment) - start_real_ns;
        int64_t distance_ns = ns <= after_ns ? after_ns + 1 - ns : MAX(ns - length_ns, 0);
        if (distance_ns < least_distance_ns || (!distance_ns && after_ns < 0)) {
            best_ns = ns;
            least_distance_ns = distance_ns;
        }
    }
    return best_ns;
}

void moments_describe(int64_t from_real_ns, int64_t to_real_ns, struct buffer *text)
{
    struct tm from, to;
    char first[32], last[64];
    localtime_r(&(time_t){from_real_ns / SECOND}, &from);
    localtime_r(&(time_t){to_real_ns / SECOND}, &to);
    strftime(first, sizeof first, "%F %T", &from);
    if (from.tm_yday == to.tm_yday && from.tm_year == to.tm_year)
        strftime(last, sizeof last, "%T %Z", &to);
    else
        strftime(last, sizeof last, "%F %T %Z", &to);
    buffer_format(text, "%s to %s", first, last);
}
