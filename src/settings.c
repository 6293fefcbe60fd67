#include "src/settings.h"

#include "src/path.h"

#include <string.h>
#include <yaml.h>

static sheaf_status add_text(yaml_document_t *document, const char *text, bool is_path, int *node)
{
    sheaf_path absolute;
    if (is_path) {
        SHEAF_CHECK(sheaf_path_absolute(&absolute, text));
        text = absolute.text;
    }
    /* Older YAML readers take 10:20 for a number in base 60. */
    const bool quoted = is_path || strchr(text, ':');
    *node = yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                     quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
    return *node ? SHEAF_OK : sheaf_fail(SHEAF_BAD_INPUT, "%s: names must be UTF-8, and this is not", text);
}

static sheaf_status add_pair(yaml_document_t *document, int mapping, const char *key, int value)
{
    int name = 0;
    SHEAF_CHECK(add_text(document, key, false, &name));
    yaml_document_append_mapping_pair(document, mapping, name, value);
    return SHEAF_OK;
}

static sheaf_status describe(yaml_document_t *document, const char *command, char *const *inputs, int input_count,
                             const sheaf_option_group *groups)
{
    const int root = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
    int node = 0;
    SHEAF_CHECK(add_text(document, command, false, &node));
    SHEAF_CHECK(add_pair(document, root, "command", node));
    if (input_count > 0) {
        const int list = yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE);
        for (int index = 0; index < input_count; index++) {
            SHEAF_CHECK(add_text(document, inputs[index], true, &node));
            yaml_document_append_sequence_item(document, list, node);
        }
        SHEAF_CHECK(add_pair(document, root, "inputs", list));
    }
    SHEAF_EACH_OPTION (group, option, groups) {
        sheaf_path value;
        if (option->scope == SHEAF_PASSING || !sheaf_option_print(option, group->values, value.text, sizeof value))
            continue;
        SHEAF_CHECK(add_text(document, value.text, option->type == SHEAF_PATH, &node));
        SHEAF_CHECK(add_pair(document, root, option->key, node));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_settings_text(const char *command, char *const *inputs, int input_count,
                                 const sheaf_option_group *groups, char **text)
{
    size_t size = 0;
    yaml_document_t document;
    yaml_emitter_t emitter;
    FILE *stream = open_memstream(text, &size);
    if (!stream)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, stream);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1);
    sheaf_status status = describe(&document, command, inputs, input_count, groups);
    if (status != SHEAF_OK)
        yaml_document_delete(&document);
    else if (!yaml_emitter_dump(&emitter, &document)) /* which deletes it */
        status = sheaf_fail(SHEAF_FAILED, "cannot write the settings: %s", emitter.problem);
    yaml_emitter_delete(&emitter);
    fclose(stream);
    return status;
}

void sheaf_settings_identify(const sheaf_option_group *groups, FILE *stream)
{
    SHEAF_EACH_OPTION (group, option, groups) {
        char value[256];
        if (option->scope == SHEAF_DECIDES && option->type != SHEAF_PATH &&
            sheaf_option_print(option, group->values, value, sizeof value) &&
            !(option->fallback && strcmp(value, option->fallback) == 0))
            fprintf(stream, "--%s %s\n", option->key, value);
    }
}
