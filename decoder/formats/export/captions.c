#include "decoder/formats/export/captions.h"

#include <xxhash.h>

#include "bundle/text.h"

#define ELLIPSIS_MAX_BYTES 48

Captions *captions_new(void)
{
	Captions *captions = g_new(Captions, 1);

	*captions =
		(Captions){ g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free), g_ptr_array_new() };
	return captions;
}

void captions_free(Captions *captions)
{
	if (!captions)
		return;
	g_hash_table_unref(captions->by_text);
	g_ptr_array_unref(captions->by_frame_index);
	g_free(captions);
}

static void shorten(char *text, const char *name)
{
	size_t size = strlen(name);

	g_snprintf(g_utf8_find_prev_char(text, text + CAPTION_MAX_BYTES - ELLIPSIS_MAX_BYTES),
		   ELLIPSIS_MAX_BYTES, "... [%zu bytes, #%08x]", size, (uint32_t)XXH3_64bits(name, size));
}

const struct caption *caption_of(Captions *captions, const char *name)
{
	g_autofree char *start = g_strndup(name, strnlen(name, CAPTION_MAX_BYTES + 1));
	g_autofree char *text = text_printable(start);

	if (strlen(text) > CAPTION_MAX_BYTES)
		shorten(text, name);

	struct caption *caption = g_hash_table_lookup(captions->by_text, text);
	size_t size = strlen(text) + 1;

	if (caption)
		return caption;
	caption = g_malloc(sizeof(*caption) + size);
	caption->number = g_hash_table_size(captions->by_text);
	memcpy(caption->text, text, size);
	g_hash_table_insert(captions->by_text, caption->text, caption);
	return caption;
}

const struct caption *caption_printf(Captions *captions, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return caption_of(captions, name);
}

const struct caption *caption_of_new_frame(Captions *captions, const struct frame *frame)
{
	GPtrArray *known = captions->by_frame_index;
	uint32_t index = frame_index(frame);

	if (index >= known->len)
		g_ptr_array_set_size(known, index + 1);
	return known->pdata[index] = (void *)caption_of(captions, frame_name(frame));
}

const struct caption *caption_of_thread(Captions *captions, const struct thread *thread, uint64_t tsc)
{
	const struct identity *identity = thread_identity(thread, tsc);

	if (thread->idle)
		return caption_of(captions, "[idle]");
	return *identity->comm ? caption_of(captions, identity->comm)
			       : caption_printf(captions, "tid %d", identity->tid);
}

GHashTable *leaders_find(const Trace *trace, uint64_t tsc)
{
	g_autoptr(GPtrArray) threads = tasks_list(trace->tasks);
	GHashTable *leaders = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < threads->len; i++) {
		struct thread *thread = threads->pdata[i];

		if (thread_identity(thread, tsc)->tid == thread->process->pid)
			g_hash_table_insert(leaders, thread->process, thread);
	}
	return leaders;
}
