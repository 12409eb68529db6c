#include "bundle/record.h"

#define MAX_FIELDS 7

enum field_type {
	FIELD_END,
	FIELD_32,
	FIELD_64,
	FIELD_CONTENT_ID,
	FIELD_STRING,
	FIELD_BYTES
};

struct field {
	enum field_type type;
	size_t offset;
};

struct record_header {
	le32 size_bytes; /* of the fields that follow */
	le32 kind;
	le64 tsc;
};

#define MEMBER(name) (((struct record *)0)->name)
#define FIELD(name)                                    \
	{ _Generic(MEMBER(name),                       \
		  int32_t: FIELD_32,                   \
		  uint32_t: FIELD_32,                  \
		  uint64_t: FIELD_64,                  \
		  struct content_id: FIELD_CONTENT_ID, \
		  const char *: FIELD_STRING,          \
		  struct bytes: FIELD_BYTES),          \
	  offsetof(struct record, name) }

/* The stored order of each kind's fields. */
static const struct field layouts[RECORD_KINDS][MAX_FIELDS + 1] = {
	[RECORD_SWITCH] = { FIELD(switched.prev_pid), FIELD(switched.prev_tid), FIELD(switched.next_pid),
			    FIELD(switched.next_tid), FIELD(switched.reason) },
	[RECORD_RUNNING] = { FIELD(running.pid), FIELD(running.tid) },
	[RECORD_WAKE] = { FIELD(wake.waker_tid), FIELD(wake.woken_tid), FIELD(wake.in_interrupt) },
	[RECORD_LOSS] = { FIELD(loss.until_tsc) },
	[RECORD_TASK] = { FIELD(task.pid), FIELD(task.tid), FIELD(task.inner_pid), FIELD(task.inner_tid),
			  FIELD(task.comm) },
	[RECORD_FORK] = { FIELD(fork.pid), FIELD(fork.tid), FIELD(fork.parent_pid), FIELD(fork.parent_tid) },
	[RECORD_EXEC] = { FIELD(exec.pid), FIELD(exec.tid) },
	[RECORD_EXIT] = { FIELD(exit.pid), FIELD(exit.tid) },
	[RECORD_IMAGE] = { FIELD(image.id), FIELD(image.kind), FIELD(image.content), FIELD(image.symbols),
			   FIELD(image.build_id), FIELD(image.path), FIELD(image.missing) },
	[RECORD_MAP] = { FIELD(map.pid), FIELD(map.start), FIELD(map.size_bytes), FIELD(map.offset),
			 FIELD(map.image) },
	[RECORD_CODE] = { FIELD(code.pid), FIELD(code.start), FIELD(code.name), FIELD(code.bytes) },
	[RECORD_CLOCK] = { FIELD(clock.wall_ns) },
	[RECORD_SIGNAL] = { FIELD(signal.pid), FIELD(signal.tid), FIELD(signal.number), FIELD(signal.code),
			    FIELD(signal.address) },
	[RECORD_TRIGGER] = { FIELD(trigger.pid), FIELD(trigger.tid), FIELD(trigger.text) },
	[RECORD_CODE_SET] = { FIELD(code_set.pid), FIELD(code_set.content) },
};

static const char *string_of(const void *value)
{
	return *(const char *const *)value ?: "";
}

static size_t field_size(enum field_type type, const void *value)
{
	static const size_t fixed_sizes[] = { [FIELD_32] = sizeof(le32),
					      [FIELD_64] = sizeof(le64),
					      [FIELD_CONTENT_ID] = sizeof(struct content_id) };

	if (type == FIELD_STRING)
		return strlen(string_of(value)) + 1;
	return type == FIELD_BYTES ? sizeof(le32) + ((const struct bytes *)value)->size : fixed_sizes[type];
}

/* Returns where the next field goes. */
static uint8_t *field_encode(enum field_type type, const void *value, uint8_t *out)
{
	const struct bytes *bytes = value;

	switch (type) {
	case FIELD_32:
		return mempcpy(out, to_le32(*(const uint32_t *)value).bytes, sizeof(le32));
	case FIELD_64:
		return mempcpy(out, to_le64(*(const uint64_t *)value).bytes, sizeof(le64));
	case FIELD_CONTENT_ID:
		return mempcpy(out, value, sizeof(struct content_id));
	case FIELD_STRING:
		return mempcpy(out, string_of(value), field_size(type, value));
	case FIELD_BYTES:
		out = mempcpy(out, to_le32(bytes->size).bytes, sizeof(le32));
		return bytes->size ? mempcpy(out, bytes->data, bytes->size) : out;
	case FIELD_END:
		break;
	}
	return out;
}

/* It grows the array once, since every switch and wakeup of a machine comes through here. */
void record_encode(const struct record *record, GByteArray *out)
{
	size_t start = out->len, size = 0;

	for (const struct field *field = layouts[record->kind]; field->type; field++)
		size += field_size(field->type, (const char *)record + field->offset);

	struct record_header header = { to_le32(size), to_le32(record->kind), to_le64(record->tsc) };

	g_byte_array_set_size(out, start + sizeof(header) + size);

	uint8_t *at = mempcpy(out->data + start, &header, sizeof(header));

	for (const struct field *field = layouts[record->kind]; field->type; field++)
		at = field_encode(field->type, (const char *)record + field->offset, at);
}

static void field_decode(enum field_type type, struct reader *r, void *value)
{
	switch (type) {
	case FIELD_32:
		*(uint32_t *)value = reader_le32(r);
		break;
	case FIELD_64:
		*(uint64_t *)value = reader_le64(r);
		break;
	case FIELD_CONTENT_ID: {
		struct bytes id = reader_bytes(r, sizeof(struct content_id));

		if (id.size)
			memcpy(value, id.data, id.size);
		break;
	}
	case FIELD_STRING:
		*(const char **)value = reader_string(r);
		break;
	case FIELD_BYTES:
		*(struct bytes *)value = reader_bytes(r, reader_le32(r));
		break;
	case FIELD_END:
		break;
	}
}

/* Fields after the known ones are left unread, which lets a later release add some. */
static struct error *fields_decode(struct bytes body, struct record *record)
{
	struct reader r = reader_over(body, "sideband record");

	for (const struct field *field = layouts[record->kind]; field->type; field++)
		field_decode(field->type, &r, (char *)record + field->offset);
	if (record->kind == RECORD_SWITCH && record->switched.reason >= LEAVE_REASONS)
		record->switched.reason = LEAVE_UNKNOWN;
	if (record->kind == RECORD_IMAGE && record->image.kind >= IMAGE_KINDS)
		return error_new("an image has the unknown kind %u", record->image.kind);
	return reader_finish(&r);
}

struct error *records_decode(struct bytes bytes, GArray *out)
{
	struct reader r = reader_over(bytes, "sideband");

	while (reader_left(&r)) {
		uint32_t size = reader_le32(&r), kind = reader_le32(&r);
		struct record record = { .kind = kind, .tsc = reader_le64(&r) };
		struct bytes body = reader_bytes(&r, size);

		if (r.overrun_bytes || kind == 0 || kind >= RECORD_KINDS)
			continue;

		struct error *err = fields_decode(body, &record);

		if (err)
			return err;
		g_array_append_val(out, record);
	}
	return reader_finish(&r);
}
