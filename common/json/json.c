#include "json/json.h"

#include "common/file.h"

#include <stdlib.h>

cJSON *json_add_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

void json_add_number_or_null(cJSON *object, const char *field, double value, bool is_known)
{
    cJSON_AddItemToObject(object, field, is_known ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

void json_add_memory(cJSON *object, const char *field, int64_t kib)
{
    json_add_number_or_null(object, field, (double)kib * KIB, kib);
}

const cJSON *json_field(const cJSON *object, const char *field)
{
    return cJSON_GetObjectItemCaseSensitive(object, field);
}

const char *json_text(const cJSON *object, const char *field)
{
    const char *text = cJSON_GetStringValue(json_field(object, field));
    return text ? text : "";
}

double json_number(const cJSON *object, const char *field)
{
    const cJSON *item = json_field(object, field);
    return cJSON_IsNumber(item) ? item->valuedouble : 0;
}

bool json_flag(const cJSON *object, const char *field)
{
    return cJSON_IsTrue(json_field(object, field));
}

bool json_write(const cJSON *json, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(path, &output, error))
        return false;
    char *text = cJSON_Print(json);
    fprintf(output.stream, "%s\n", text);
    free(text);
    return output_close(&output, true, error);
}
