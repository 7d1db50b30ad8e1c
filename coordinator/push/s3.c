#include "push/s3.h"

#include "common/text.h"

#include <sodium.h>
#include <string.h>

#define PART_SIZE (16 * MIB)
#define MAX_PARTS 10000

bool bucket_open(struct bucket *bucket, struct error *error)
{
    struct aws *aws = &bucket->aws;
    aws->exchange = bucket->exchange;
    if (!aws_config_init(&aws->config, bucket->arena, error))
        return false;
    const char *authorities = aws_config_choose(&aws->config, "AWS_CA_BUNDLE", "ca_bundle");
    if (authorities)
        bucket->exchange->authorities = authorities;
    return aws_config_region(&aws->config, &bucket->region, error) &&
           aws_config_endpoint(&aws->config, "s3", &bucket->endpoint, error) &&
           credentials_find(aws, &bucket->credentials, error);
}

void bucket_close(struct bucket *bucket)
{
    aws_config_fini(&bucket->aws.config);
}

// No certificate covers a host whose bucket has a dot in its name.
static const char *locate(const struct bucket *bucket, const char *path, const char *query,
                          struct arena *arena)
{
    const char *domain = aws_domain(bucket->region);
    if (bucket->endpoint)
        return arena_format(arena, "%s/%s/%s%s", bucket->endpoint, bucket->name, path, query);
    return strchr(bucket->name, '.')
               ? arena_format(arena, "https://s3.%s.%s/%s/%s%s", bucket->region, domain,
                              bucket->name, path, query)
               : arena_format(arena, "https://%s.s3.%s.%s/%s%s", bucket->name, bucket->region,
                              domain, path, query);
}

// libcurl signs the query as it is given, so each name must be in order, and have its '='.
static bool send_signed(struct bucket *bucket, const char *method, const struct object *object,
                        const char *query, struct error *error)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    char digits[2 * sizeof hash + 1];
    struct arena arena = {0};
    const struct credentials *credentials = &bucket->credentials;
    crypto_hash_sha256(hash, object->bytes, object->size);
    struct request request = {
        method,
        locate(bucket, object->path, query, &arena),
        {object->type,
         arena_format(&arena, "x-amz-content-sha256: %s",
                      sodium_bin2hex(digits, sizeof digits, hash, sizeof hash)),
         credentials_session_header(credentials, &arena)},
        object->bytes,
        object->size,
        arena_format(&arena, "aws:amz:%s:s3", bucket->region),
        credentials->key,
        credentials->secret,
        .counts = text_equal(method, "PUT")};
    bool is_sent = exchange_perform(bucket->exchange, &request, error);
    arena_fini(&arena);
    return is_sent;
}

// True if the last refusal has taught us something.
static bool learn(struct bucket *bucket)
{
    struct buffer word = {0};
    struct error ignored;
    bool has_moved = (exchange_header(bucket->exchange, "x-amz-bucket-region", &word) ||
                      exchange_element(bucket->exchange, "Region", &word)) &&
                     aws_is_region(buffer_text(&word)) &&
                     !text_equal(buffer_text(&word), bucket->region);
    if (has_moved)
        bucket->region = arena_text(bucket->arena, buffer_text(&word));
    struct credentials fresh;
    bool is_renewed = exchange_element(bucket->exchange, "Code", &word) &&
                      text_equal(buffer_text(&word), "ExpiredToken") &&
                      credentials_find(&bucket->aws, &fresh, &ignored);
    if (is_renewed)
        bucket->credentials = fresh;
    buffer_fini(&word);
    return has_moved || is_renewed;
}

static bool send_request(struct bucket *bucket, const char *method, const struct object *object,
                         const char *query, struct error *error)
{
    return send_signed(bucket, method, object, query, error) ||
           (learn(bucket) && send_signed(bucket, method, object, query, error));
}

static bool send_parts(struct bucket *bucket, const struct object *object, const char *id,
                       struct buffer *list, struct error *error)
{
    size_t part_size = MAX(PART_SIZE, object->size / MAX_PARTS + 1);
    struct buffer tag = {0};
    bool is_sent = true;
    for (size_t start = 0, number = 1; is_sent && start < object->size;
         start += part_size, number++) {
        struct object part = {object->path, object->type, object->bytes + start,
                              MIN(part_size, object->size - start)};
        is_sent =
            send_request(bucket, "PUT", &part,
                         arena_format(bucket->arena, "?partNumber=%zu&uploadId=%s", number, id),
                         error) &&
            (exchange_header(bucket->exchange, "ETag", &tag) ||
             FAIL(error, "the server gives a part no ETag"));
        buffer_format(list, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", number,
                      buffer_text(&tag));
    }
    buffer_fini(&tag);
    return is_sent;
}

static bool put_in_parts(struct bucket *bucket, const struct object *object, struct error *error)
{
    struct object nothing = {object->path, object->type, (const uint8_t *)"", 0};
    struct buffer text = {0};
    if (!send_request(bucket, "POST", &nothing, "?uploads=", error))
        return false;
    if (!exchange_element(bucket->exchange, "UploadId", &text))
        return FAIL(error, "the server gives an upload no id; is it S3?");
    const char *id = escape_for_url(buffer_text(&text), false, bucket->arena);
    const char *query = arena_format(bucket->arena, "?uploadId=%s", id);
    buffer_truncate(&text, 0);
    buffer_append_text(
        &text, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    bool is_sent = send_parts(bucket, object, id, &text, error);
    buffer_append_text(&text, "</CompleteMultipartUpload>");
    is_sent =
        is_sent && send_request(bucket, "POST",
                                &(struct object){object->path, "Content-Type: application/xml",
                                                 text.bytes, text.size},
                                query, error);
    if (!is_sent)
        send_request(bucket, "DELETE", &nothing, query, &(struct error){""});
    buffer_fini(&text);
    return is_sent;
}

bool bucket_put(struct bucket *bucket, const struct object *object, struct error *error)
{
    return object->size > PART_SIZE ? put_in_parts(bucket, object, error)
                                    : send_request(bucket, "PUT", object, "", error);
}

const char *escape_for_url(const char *text, bool keeps_slashes, struct arena *arena)
{
    struct buffer escaped = {0};
    text_append_to_url(&escaped, text, keeps_slashes);
    const char *kept = arena_text(arena, buffer_text(&escaped));
    buffer_fini(&escaped);
    return kept;
}
