#include "recorder/code_set.h"

/* Sets are cut by address, so that new code changes only the set where it lands. */
#define REGION_BYTES (1U << 20)
/* Less is not worth a file. */
#define MIN_BYTES (16U << 10)

struct code_set code_set_begin(Ring *ring, struct record_sink sink)
{
	return (struct code_set){ ring, sink, .held = g_byte_array_new() };
}

static struct error *held_read(void *held, uint64_t offset, size_t size, uint8_t *out)
{
	memcpy(out, ((const GByteArray *)held)->data + offset, size);
	return NULL;
}

static bool put_by_name(const struct code_set *set)
{
	struct content_source source = { set->held->len, held_read, set->held, .is_transient = true };
	struct record record = { RECORD_CODE_SET, set->last.tsc, .code_set.pid = set->last.code.pid };
	struct error *err = ring_hold_content(set->ring, &source, &record.code_set.content);

	if (err) {
		error_free(err);
		return false;
	}
	/* It stays for as long as this span does. */
	ring_release_content(set->ring, record.code_set.content);
	sink_put(set->sink, record);
	return true;
}

static void put_in_line(const struct code_set *set)
{
	g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));

	error_free(records_decode((struct bytes){ set->held->data, set->held->len }, records));
	for (size_t i = 0; i < records->len; i++) {
		struct record record = g_array_index(records, struct record, i);

		record.tsc = set->last.tsc;
		record.code.pid = set->last.code.pid;
		sink_put(set->sink, record);
	}
}

static void flush(struct code_set *set)
{
	if (set->held->len && (set->held->len < MIN_BYTES || !put_by_name(set)))
		put_in_line(set);
	g_byte_array_set_size(set->held, 0);
}

void code_set_put(void *context, const struct record *record)
{
	struct code_set *set = context;
	const struct code_record *code = &record->code;

	if (record->kind != RECORD_CODE || code->pid == PID_KERNEL) {
		flush(set);
		sink_put(set->sink, *record);
		return;
	}
	if (code->pid != set->last.code.pid ||
	    code->start / REGION_BYTES != set->last.code.start / REGION_BYTES)
		flush(set);
	set->last = *record;
	record_encode(&(struct record){ RECORD_CODE, .code = { 0, code->start, code->name, code->bytes } },
		      set->held);
}

void code_set_end(struct code_set *set)
{
	flush(set);
	g_byte_array_unref(set->held);
}
