#include "recorder/kernel_text.h"

#include "recorder/kcore.h"
#include "recorder/timebase.h"
#include "recorder/unlisted_code.h"

#define INT3 0xcc
/* Generated code ends where this many bytes are all breakpoints or all zeros. */
#define FILLER_BYTES 64

/* Code that was copied later than the time it is stamped with, so that patches in between are already in it.
 */
struct late_copy {
	uint64_t start, end;
	uint64_t stamp_tsc, copy_tsc;
	GHashTable *rewound; /* addresses */
};

struct KernelText {
	Kcore *kcore;
	Images *images;
	struct record_sink sink;
	uint64_t stack_switch_ip;
	GQueue late_copies; /* oldest first */
	struct record
		trampoline; /* the newest, if it may have been read before it was written; it owns its name */
};

struct error *kernel_text_open(Images *images, struct record_sink sink, KernelText **out)
{
	Kcore *kcore = NULL;
	struct error *err = kcore_open(&kcore);

	if (!err)
		*out = g_memdup2(&(KernelText){ .kcore = kcore, .images = images, .sink = sink },
				 sizeof(KernelText));
	return err;
}

static void late_copy_free(void *data)
{
	g_hash_table_unref(((struct late_copy *)data)->rewound);
	g_free(data);
}

void kernel_text_free(KernelText *text)
{
	if (!text)
		return;
	kcore_free(text->kcore);
	g_queue_clear_full(&text->late_copies, late_copy_free);
	g_free((char *)text->trampoline.code.name);
	g_free(text);
}

static void late_copies_expire(KernelText *text, uint64_t tsc)
{
	for (const struct late_copy *copy;
	     (copy = g_queue_peek_head(&text->late_copies)) && copy->copy_tsc < tsc;)
		late_copy_free(g_queue_pop_head(&text->late_copies));
}

static void late_copy_note(KernelText *text, uint64_t start, size_t size, uint64_t stamp_tsc)
{
	struct late_copy copy = { start, start + size, stamp_tsc, tsc_now(),
				  g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL) };

	late_copies_expire(text, stamp_tsc);
	g_queue_push_tail(&text->late_copies, g_memdup2(&copy, sizeof(copy)));
}

static size_t size_without_filler(struct bytes code)
{
	size_t run = 0;

	for (size_t i = 0; i < code.size; i++) {
		run = i && code.data[i] == code.data[i - 1] ? run + 1 : 1;
		/* An instruction may end in some of the same bytes. */
		if (run == FILLER_BYTES && (code.data[i] == INT3 || !code.data[i]))
			return i + 1 == run ? 0 : i + 1;
	}
	return code.size;
}

/* What is freed by now reads as filler, and is left out. */
static void generated_copy(KernelText *text, struct record record, bool size_is_exact)
{
	g_autoptr(GBytes) copy = kcore_read(text->kcore, record.code.start,
					    MIN(record.code.bytes.size, RECORD_MAX_CODE_BYTES));

	if (!copy)
		return;
	record.code.bytes.data = g_bytes_get_data(copy, &record.code.bytes.size);

	size_t size = size_without_filler(record.code.bytes);

	if (!size)
		return;
	if (!size_is_exact)
		record.code.bytes.size = size;
	late_copy_note(text, record.code.start, record.code.bytes.size, record.tsc);
	sink_put(text->sink, record);
}

static void thunks_copy(KernelText *text, GBytes *code, uint64_t start, uint64_t tsc)
{
	g_autoptr(GArray) pages = thunk_pages_guess(
		(struct bytes){ g_bytes_get_data(code, NULL), g_bytes_get_size(code) }, start);

	for (size_t i = 0; i < pages->len; i++) {
		struct code_record thunks = {
			PID_KERNEL, g_array_index(pages, uint64_t, i), "its_thunks", {}
		};
		g_autoptr(GBytes) page = kcore_read(text->kcore, thunks.start, THUNK_PAGE_BYTES);

		if (page)
			thunks.bytes.data = g_bytes_get_data(page, &thunks.bytes.size);
		if (is_thunk_page(thunks.bytes))
			sink_put(text->sink, (struct record){ RECORD_CODE, tsc, .code = thunks });
	}
}

static struct error *region_copy(KernelText *text, const struct kernel_region *region, uint64_t tsc)
{
	size_t size = region->end - region->start;

	if (!region->symbols) {
		generated_copy(text,
			       (struct record){
				       RECORD_CODE, tsc,
				       .code = { PID_KERNEL, region->start, region->name, { NULL, size } } },
			       false);
		return NULL;
	}

	g_autoptr(GBytes) copy = kcore_read(text->kcore, region->start, size);

	if (!copy)
		return error_remedy(error_new("cannot read the code of %s from /proc/kcore", region->name),
				    "record with --user");
	size = g_bytes_get_size(copy);
	late_copy_note(text, region->start, size, tsc);
	sink_put(text->sink, (struct record){ RECORD_MAP, tsc,
					      .map = { PID_KERNEL, region->start, size, 0,
						       images_add_memory(text->images, region->name, copy,
									 region->symbols) } });
	thunks_copy(text, copy, region->start, tsc);
	return NULL;
}

struct error *kernel_text_scan(KernelText *text, const char *module, uint64_t tsc)
{
	g_autofree char *wanted = module ? g_strdup_printf("[%s]", module) : NULL;
	g_autofree char *lines = NULL;
	gsize size = 0;

	g_file_get_contents("/proc/kallsyms", &lines, &size, NULL);

	__attribute__((cleanup(kallsyms_clear))) struct kallsyms kallsyms =
		kallsyms_parse((struct bytes){ (uint8_t *)lines, size });
	struct error *err = NULL;

	if (!kallsyms.regions->len)
		return error_remedy(
			error_new("/proc/kallsyms does not say where the kernel's code is"),
			"record with --user; or grant CAP_SYSLOG and set kernel.kptr_restrict to 1 or less");
	text->stack_switch_ip = kallsyms.stack_switch_ip;
	if (!module)
		bpf_programs_add(kallsyms.regions);
	for (size_t i = 0; !err && i < kallsyms.regions->len; i++) {
		const struct kernel_region *region =
			&g_array_index(kallsyms.regions, struct kernel_region, i);

		if (!wanted || strcmp(region->name, wanted) == 0)
			err = region_copy(text, region, tsc);
	}
	return err;
}

uint64_t kernel_text_stack_switch_ip(const KernelText *text)
{
	return text->stack_switch_ip;
}

void kernel_text_add(KernelText *text, const struct event *event)
{
	generated_copy(text, event->record, true);
	if (!g_str_has_prefix(event->record.code.name, "bpf_prog_")) {
		g_free((char *)text->trampoline.code.name);
		text->trampoline = event->record;
		text->trampoline.code.name = g_strdup(event->record.code.name);
	}
}

/* A trampoline is announced before it is written. It is complete by the time of the patch that leads to it.
 */
static void trampoline_recopy(KernelText *text)
{
	g_autofree const char *name = text->trampoline.code.name;

	if (name)
		generated_copy(text, text->trampoline, true);
	text->trampoline.code.name = NULL;
}

void kernel_text_poke(KernelText *text, const struct event *event)
{
	const struct code_record *patch = &event->record.code;

	trampoline_recopy(text);
	late_copies_expire(text, event->record.tsc);
	for (GList *link = text->late_copies.head; event->old_bytes.size && link; link = link->next) {
		struct late_copy *copy = link->data;

		if (patch->start >= copy->start && patch->start < copy->end &&
		    copy->stamp_tsc <= event->record.tsc &&
		    g_hash_table_add(copy->rewound, g_memdup2(&patch->start, sizeof(patch->start))))
			sink_put(text->sink, (struct record){ RECORD_CODE, copy->stamp_tsc,
							      .code = { PID_KERNEL, patch->start, "",
									event->old_bytes } });
	}
	if (patch->bytes.size)
		sink_put(text->sink, event->record);
}
