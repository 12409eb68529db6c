#include "decoder/cli/labels.h"

/* Even if each byte is escaped, such a name fits the output's buffer. Longer ones are rare, and are not kept.
 */
#define LABEL_MAX_BYTES (OUTPUT_BUFFER_BYTES / 16)

struct Labels {
	Output *out;
	bool json;
	GArray *labels; /* struct bytes, by frame_index() */
	GStringChunk *texts;
};

Labels *labels_new(const struct invocation *invocation)
{
	Labels *labels = g_new(Labels, 1);

	*labels = (Labels){ invocation->out, invocation->json, g_array_new(FALSE, TRUE, sizeof(struct bytes)),
			    g_string_chunk_new(LABEL_MAX_BYTES) };
	return labels;
}

void labels_free(Labels *labels)
{
	if (!labels)
		return;
	g_array_unref(labels->labels);
	g_string_chunk_free(labels->texts);
	g_free(labels);
}

static void write_anew(Labels *labels, const char *name, struct bytes *label)
{
	Output *out = labels->out;
	const char *start = output_reserve(out, OUTPUT_BUFFER_BYTES / 2);

	out->needs_comma = false;
	if (labels->json)
		json_string(out, NULL, name);
	else
		output_name(out, name ?: "", 0);
	if (name && strlen(name) > LABEL_MAX_BYTES)
		return;
	label->size = out->buffer + out->used - start;
	label->data = (const uint8_t *)g_string_chunk_insert_len(labels->texts, start, (gssize)label->size);
}

void labels_write(Labels *labels, enum frame_kind kind, const struct function *function)
{
	uint32_t index = frame_index(&(struct frame){ .function = function, .kind = kind });

	if (index >= labels->labels->len)
		g_array_set_size(labels->labels, index + 1);

	struct bytes *label = &g_array_index(labels->labels, struct bytes, index);

	if (label->data)
		output_bytes(labels->out, label->data, label->size);
	else
		write_anew(labels, frame_kind_name(kind, function), label);
}
