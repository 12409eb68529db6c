#include "decoder/cli/labels.h"

/* Even if each byte is escaped, such a name fits the output's buffer. Longer ones are rare, and are not kept.
 */
#define LABEL_MAX_BYTES (OUTPUT_BUFFER_BYTES / 16)

Labels *labels_new(const struct invocation *invocation)
{
	Labels *labels = g_new(Labels, 1);

	*labels = (Labels){ .out = invocation->out,
			    .json = invocation->json,
			    .texts = g_string_chunk_new(LABEL_MAX_BYTES) };
	return labels;
}

void labels_free(Labels *labels)
{
	if (!labels)
		return;
	g_aligned_free(labels->known);
	g_string_chunk_free(labels->texts);
	g_free(labels);
}

static void write_anew(Labels *labels, const char *name, struct label *label)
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
	label->text = g_string_chunk_insert_len(labels->texts, start, (gssize)label->size);
	memcpy(label->start, start, MIN(label->size, LABEL_SHORT_BYTES));
}

static void make_room(Labels *labels, size_t room)
{
	struct label *known = g_aligned_alloc0(room, sizeof(*known), sizeof(*known));

	for (size_t i = 0; i < labels->room; i++)
		known[i] = labels->known[i];
	g_aligned_free(labels->known);
	labels->known = known;
	labels->room = room;
}

void labels_write_any(Labels *labels, uint32_t index, enum frame_kind kind, const struct function *function)
{
	if (index >= labels->room)
		make_room(labels, 2 * (size_t)index + 1);

	struct label *label = &labels->known[index];

	if (label->text)
		output_bytes(labels->out, label->text, label->size);
	else
		write_anew(labels, frame_kind_name(kind, function), label);
}
