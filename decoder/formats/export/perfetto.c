/* Perfetto's own format: a protobuf `Trace` of track descriptors and track events, on one sequence. */
#include "decoder/formats/export/viewer.h"

/* Field numbers, from protos/perfetto/trace/. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,

	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK = 11,
	EVENT_FLOW = 47,
	EVENT_TERMINATING_FLOW = 48,

	ANNOTATION_NAME_IID = 1,
	ANNOTATION_NUMBER = 3,
	ANNOTATION_TEXT = 6,

	INTERNED_CATEGORY = 1,
	INTERNED_NAME = 2,
	INTERNED_ANNOTATION_NAME = 3,

	ENTRY_IID = 1,
	ENTRY_TEXT = 2,
};

enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3,
};

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2,
};

#define FLAG_STATE_CLEARED 1
#define FLAG_NEEDS_STATE 2

/* Names are bounded, so a packet is built in place in the output's buffer, with two bytes for each length. */
#define PACKET_MAX_BYTES (4 * CAPTION_MAX_BYTES)
#define LENGTH_BYTES 2

struct perfetto {
	struct viewer viewer;
	Output *out;
	uint8_t *at;
	GArray *interned; /* bool, by a caption's number */
};

static void put_varint(struct perfetto *p, uint64_t value)
{
	uint8_t *at = p->at;

	for (; value > 0x7f; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	p->at = at;
}

static void put_number(struct perfetto *p, unsigned int field, uint64_t value)
{
	put_varint(p, field << 3 | WIRE_VARINT);
	put_varint(p, value);
}

static void put_fixed(struct perfetto *p, unsigned int field, uint64_t value)
{
	put_varint(p, field << 3 | WIRE_FIXED64);
	value = GUINT64_TO_LE(value);
	p->at = mempcpy(p->at, &value, sizeof(value));
}

static void put_text(struct perfetto *p, unsigned int field, const char *text)
{
	size_t size = strlen(text);

	put_varint(p, field << 3 | WIRE_SIZED);
	put_varint(p, size);
	p->at = mempcpy(p->at, text, size);
}

static uint8_t *message_open(struct perfetto *p, unsigned int field)
{
	put_varint(p, field << 3 | WIRE_SIZED);
	return p->at += LENGTH_BYTES;
}

static void message_close(struct perfetto *p, uint8_t *start)
{
	size_t size = p->at - start;

	start[-2] = size | 0x80;
	start[-1] = size >> 7;
}

static uint8_t *packet_open(struct perfetto *p)
{
	p->at = (uint8_t *)output_reserve(p->out, PACKET_MAX_BYTES);

	uint8_t *packet = message_open(p, TRACE_PACKET);

	put_number(p, PACKET_SEQUENCE, 1);
	return packet;
}

static void packet_close(struct perfetto *p, uint8_t *packet)
{
	message_close(p, packet);
	p->out->used = (char *)p->at - p->out->buffer;
}

static void put_entry(struct perfetto *p, unsigned int field, uint64_t index, const char *text)
{
	uint8_t *entry = message_open(p, field);

	put_number(p, ENTRY_IID, index + 1);
	put_text(p, ENTRY_TEXT, text);
	message_close(p, entry);
}

static void write_vocabulary(struct perfetto *p)
{
	uint8_t *packet = packet_open(p), *interned = message_open(p, PACKET_INTERNED);

	for (size_t i = 0; i < CATEGORIES; i++)
		put_entry(p, INTERNED_CATEGORY, i, category_names[i]);
	for (size_t i = 0; i < DETAIL_KEYS; i++)
		put_entry(p, INTERNED_ANNOTATION_NAME, i, detail_names[i]);
	message_close(p, interned);
	put_number(p, PACKET_FLAGS, FLAG_STATE_CLEARED);
	packet_close(p, packet);
}

static void intern(struct perfetto *p, const struct caption *name)
{
	if (name->number >= p->interned->len)
		g_array_set_size(p->interned, name->number + 1);
	if (g_array_index(p->interned, bool, name->number))
		return;

	uint8_t *interned = message_open(p, PACKET_INTERNED);

	put_entry(p, INTERNED_NAME, name->number, name->text);
	message_close(p, interned);
	g_array_index(p->interned, bool, name->number) = true;
}

static void put_task(struct perfetto *p, const struct row *row)
{
	uint8_t *task = message_open(p, row->parent ? TRACK_THREAD : TRACK_PROCESS);

	put_number(p, row->parent ? THREAD_PID : PROCESS_PID, row->pid);
	if (row->parent)
		put_number(p, THREAD_TID, row->tid);
	put_text(p, row->parent ? THREAD_NAME : PROCESS_NAME, row->name->text);
	message_close(p, task);
}

static void declare(struct viewer *viewer, const struct row *row)
{
	struct perfetto *p = (struct perfetto *)viewer;
	uint8_t *packet = packet_open(p), *track = message_open(p, PACKET_TRACK);

	put_number(p, TRACK_UUID, row->number);
	if (row->parent)
		put_number(p, TRACK_PARENT, row->parent->number);
	if (row->kind == ROW_PROCESS || row->kind == ROW_THREAD)
		put_task(p, row);
	else
		put_text(p, TRACK_NAME, row->name->text);
	message_close(p, track);
	packet_close(p, packet);
}

static void put_detail(struct perfetto *p, const struct detail *detail)
{
	uint8_t *annotation = message_open(p, EVENT_ANNOTATION);

	put_number(p, ANNOTATION_NAME_IID, detail->key + 1);
	if (detail->text)
		put_text(p, ANNOTATION_TEXT, detail->text);
	else
		put_number(p, ANNOTATION_NUMBER, detail->number);
	message_close(p, annotation);
}

static void begin(struct viewer *viewer, const struct bar *bar)
{
	struct perfetto *p = (struct perfetto *)viewer;
	uint8_t *packet = packet_open(p);

	put_number(p, PACKET_TIMESTAMP, bar->time.start_ns);
	put_number(p, PACKET_FLAGS, FLAG_NEEDS_STATE);
	intern(p, bar->name);

	uint8_t *event = message_open(p, PACKET_EVENT);

	put_number(p, EVENT_TYPE, bar->is_moment ? TYPE_INSTANT : TYPE_BEGIN);
	put_number(p, EVENT_TRACK, bar->row->number);
	put_number(p, EVENT_NAME_IID, bar->name->number + 1);
	put_number(p, EVENT_CATEGORY_IID, bar->category + 1);
	if (bar->arrow_out)
		put_fixed(p, EVENT_FLOW, bar->arrow_out);
	if (bar->arrow_in)
		put_fixed(p, EVENT_TERMINATING_FLOW, bar->arrow_in);
	for (size_t i = 0; i < bar->detail_count; i++)
		put_detail(p, &bar->details[i]);
	message_close(p, event);
	packet_close(p, packet);
}

static void end(struct viewer *viewer, const struct row *row, int64_t ns)
{
	struct perfetto *p = (struct perfetto *)viewer;
	uint8_t *packet = packet_open(p);

	put_number(p, PACKET_TIMESTAMP, ns);

	uint8_t *event = message_open(p, PACKET_EVENT);

	put_number(p, EVENT_TYPE, TYPE_END);
	put_number(p, EVENT_TRACK, row->number);
	message_close(p, event);
	packet_close(p, packet);
}

static void whole(struct viewer *viewer, const struct bar *bar)
{
	begin(viewer, bar);
	if (!bar->is_moment)
		end(viewer, bar->row, bar->time.end_ns);
}

struct error *export_perfetto(const struct export_job *job)
{
	g_autoptr(GArray) interned = g_array_new(FALSE, TRUE, sizeof(bool));
	struct perfetto perfetto = { { declare, begin, end, whole }, job->out, NULL, interned };

	write_vocabulary(&perfetto);
	timeline_show(job, &perfetto.viewer);
	return NULL;
}
