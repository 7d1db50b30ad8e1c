#include "push/aws_config.h"

#include "common/file.h"
#include "common/text.h"
#include "push/exchange.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define MAX_FILE_SIZE MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REGION_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

struct parser {
    struct aws_config *config;
    struct aws_setting last; // that was not nested
    size_t indent;           // of its line
};

// In the form "KIND NAME". Only the config file writes the kind, and not for the default profile.
static const char *name_section(char *header, bool is_in_credentials, struct arena *arena)
{
    header = text_trim(header);
    char *name = header + strcspn(header, " \t");
    if (is_in_credentials || text_equal(header, "default"))
        return arena_format(arena, "profile %s", header);
    int kind_length = (int)(name - header);
    name += strspn(name, " \t\"'");
    return arena_format(arena, "%.*s %.*s", kind_length, header, (int)strcspn(name, "\"'"), name);
}

static bool parse_line(struct parser *parser, char *line)
{
    struct arena *arena = parser->config->arena;
    struct aws_setting setting = parser->last;
    size_t indent = strspn(line, " \t");
    line = text_trim(line);
    if (!*line || *line == '#' || *line == ';')
        return true;
    if (*line == '[' && strchr(line, ']')) {
        *strrchr(line, ']') = 0;
        parser->last.section = name_section(line + 1, setting.is_in_credentials, arena);
        parser->last.name = "";
        parser->last.value = NULL;
        array_push(&parser->config->settings, parser->last); // so that an empty section exists
        return true;
    }
    const char *name = text_trim(strsep(&line, "=:"));
    if (!line || !setting.section)
        return false;
    bool is_nested = indent > parser->indent && *setting.name && !setting.value;
    setting.name =
        is_nested ? arena_format(arena, "%s.%s", setting.name, name) : arena_text(arena, name);
    setting.value = *(line = text_trim(line)) ? arena_text(arena, line) : NULL;
    array_push(&parser->config->settings, setting);
    if (!is_nested)
        *parser = (struct parser){parser->config, setting, indent};
    return true;
}

static bool read_file(struct aws_config *config, bool is_credentials, struct error *error)
{
    const char *home = getenv("HOME");
    const char *path = environment_text(
        is_credentials ? "AWS_SHARED_CREDENTIALS_FILE" : "AWS_CONFIG_FILE", config->arena);
    path = path ? path : is_credentials ? "~/.aws/credentials" : "~/.aws/config";
    if (home && text_starts_with(path, "~/"))
        path = arena_format(config->arena, "%s%s", home, path + 1);
    struct buffer text = {0};
    bool is_sound = file_read(path, MAX_FILE_SIZE + 1, &text) || errno == ENOENT ||
                    errno == ENOTDIR || FAIL(error, "cannot read %s: %m", path);
    is_sound = is_sound && (text.size <= MAX_FILE_SIZE || FAIL(error, "%s is over 1 MiB", path));
    char *rest = arena_text(config->arena, buffer_text(&text));
    buffer_fini(&text);
    rest += text_starts_with(rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    struct parser parser = {config, .last.is_in_credentials = is_credentials};
    for (size_t number = 1; is_sound && rest; number++) {
        size_t length = strcspn(rest, "\r\n");
        if (text_starts_with(rest + length, "\r\n"))
            rest[length] = ' ';
        is_sound =
            parse_line(&parser, strsep(&rest, "\r\n")) ||
            FAIL(error, "line %zu of %s is no [section], and no setting of one", number, path);
    }
    return is_sound;
}

static const struct aws_setting *find(const struct aws_config *config, const char *kind,
                                      const char *section, const char *name)
{
    const struct aws_setting *found = NULL;
    section = arena_format(config->arena, "%s %s", kind, section);
    array_each(setting, &config->settings)
        if (text_equal(setting->section, section) && strcasecmp(setting->name, name) == 0)
            found = setting;
    return found;
}

bool aws_config_init(struct aws_config *config, struct arena *arena, struct error *error)
{
    const char *profile = environment_text("AWS_DEFAULT_PROFILE", arena);
    profile = profile ? profile : environment_text("AWS_PROFILE", arena);
    *config = (struct aws_config){arena, .profile = profile ? profile : "default"};
    return read_file(config, false, error) && read_file(config, true, error) &&
           (!profile || find(config, "profile", profile, "") ||
            FAIL(error, "AWS's files have no profile '%.100s'; check AWS_PROFILE", profile));
}

void aws_config_fini(struct aws_config *config)
{
    array_fini(&config->settings);
}

const char *aws_config_get(const struct aws_config *config, const char *profile, const char *name)
{
    const struct aws_setting *setting = find(config, "profile", profile, name);
    return setting ? setting->value : NULL;
}

const char *aws_config_get_credential(const struct aws_config *config, const char *profile,
                                      const char *name)
{
    const struct aws_setting *setting = find(config, "profile", profile, name);
    return setting && setting->is_in_credentials ? setting->value : NULL;
}

const char *aws_config_choose(const struct aws_config *config, const char *variable,
                              const char *name)
{
    const char *value = environment_text(variable, config->arena);
    return value ? value : aws_config_get(config, config->profile, name);
}

bool aws_is_region(const char *text)
{
    return !text[strspn(text, REGION_LETTERS)];
}

bool aws_config_region(const struct aws_config *config, const char **region, struct error *error)
{
    *region = environment_text("AWS_REGION", config->arena);
    *region = *region ? *region : aws_config_choose(config, "AWS_DEFAULT_REGION", "region");
    *region = *region ? *region : "us-east-1";
    return aws_is_region(*region) ||
           FAIL(error, "'%.100s' is no region; check AWS_REGION, and AWS's config", *region);
}

const char *aws_domain(const char *region)
{
    return text_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

static bool find_endpoint(const struct aws_config *config, const char *service, const char **url,
                          struct error *error)
{
    char *variable = arena_format(config->arena, "AWS_ENDPOINT_URL_%s", service);
    for (char *at = variable; *at; at++)
        *at = (char)toupper(*at);
    if ((*url = environment_text(variable, config->arena)) ||
        (*url = environment_text("AWS_ENDPOINT_URL", config->arena)))
        return true;
    const char *services = aws_config_get(config, config->profile, "services");
    if (services && !find(config, "services", services, ""))
        return FAIL(error, "AWS's config has no section [services %.100s]", services);
    const struct aws_setting *own =
        services ? find(config, "services", services,
                        arena_format(config->arena, "%s.endpoint_url", service))
                 : NULL;
    *url = own ? own->value : aws_config_get(config, config->profile, "endpoint_url");
    return true;
}

bool aws_config_endpoint(const struct aws_config *config, const char *service, const char **url,
                         struct error *error)
{
    const char *ignores = aws_config_choose(config, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                            "ignore_configured_endpoint_urls");
    *url = NULL;
    if (!(ignores && strcasecmp(ignores, "true") == 0) &&
        !find_endpoint(config, service, url, error))
        return false;
    if (!*url)
        return true;
    *url = arena_format(config->arena, "%.*s", (int)strlen(*url) - text_ends_with(*url, "/"), *url);
    return strncasecmp(*url, "http://", 7) == 0 || strncasecmp(*url, "https://", 8) == 0 ||
           FAIL(error, "AWS_ENDPOINT_URL, or the config's endpoint_url, must start with https:// "
                       "or http://");
}
