#include "src/element.h"

static const struct {
    const char *name;
    int64_t size;
} types[SHEAF_TYPE_COUNT] = {
    [SHEAF_FLOAT32] = {"float32", 4}, [SHEAF_FLOAT16] = {"float16", 2}, [SHEAF_FLOAT64] = {"float64", 8},
    [SHEAF_UINT8] = {"uint8", 1},     [SHEAF_UINT16] = {"uint16", 2},   [SHEAF_UINT32] = {"uint32", 4},
    [SHEAF_UINT64] = {"uint64", 8},   [SHEAF_INT8] = {"int8", 1},       [SHEAF_INT16] = {"int16", 2},
    [SHEAF_INT32] = {"int32", 4},     [SHEAF_INT64] = {"int64", 8},
};

const char *sheaf_type_name(sheaf_type type)
{
    return types[type].name;
}

int64_t sheaf_type_size(sheaf_type type)
{
    return types[type].size;
}

bool sheaf_type_is_float(sheaf_type type)
{
    return type <= SHEAF_FLOAT64;
}

void sheaf_fill_missing(void *values, sheaf_type type, int64_t count)
{
    /* All ones is a quiet NaN at every width. */
    memset(values, sheaf_type_is_float(type) ? 0xff : 0, (size_t)(count * sheaf_type_size(type)));
}
