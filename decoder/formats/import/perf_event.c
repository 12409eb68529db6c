#include "decoder/formats/import/perf_event.h"

#include "bundle/record.h"

#define SAMPLE_ID_FIELDS                                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

bool perf_event_read(struct reader *r, struct perf_event *out)
{
	struct reader ahead = *r;

	*out = (struct perf_event){ .pid = TID_UNKNOWN, .tid = TID_UNKNOWN, .cpu = CPU_UNKNOWN };
	out->type = reader_le32(&ahead);
	out->misc = reader_le16(&ahead);

	size_t size = reader_le16(&ahead);

	if (size < PERF_RECORD_HEADER_BYTES || size > reader_left(r))
		return false;
	out->body = reader_bytes(&ahead, size - PERF_RECORD_HEADER_BYTES);
	*r = ahead;
	return true;
}

void perf_event_identify(struct perf_event *event, uint64_t sample_type, const struct tsc_parameters *clock)
{
	size_t size = sizeof(uint64_t) * __builtin_popcountll(sample_type & SAMPLE_ID_FIELDS);
	struct reader r = reader_over(event->body, "sample id");

	if (size > event->body.size)
		return;
	reader_bytes(&r, event->body.size - size);
	if (sample_type & PERF_SAMPLE_TID) {
		event->pid = (int32_t)reader_le32(&r);
		event->tid = (int32_t)reader_le32(&r);
	}
	if (sample_type & PERF_SAMPLE_TIME)
		event->tsc = perf_time_to_tsc(clock, reader_le64(&r));
	if (sample_type & PERF_SAMPLE_ID)
		reader_le64(&r);
	if (sample_type & PERF_SAMPLE_STREAM_ID)
		reader_le64(&r);
	if (sample_type & PERF_SAMPLE_CPU)
		event->cpu = reader_le32(&r);
}

uint64_t perf_time_to_tsc(const struct tsc_parameters *clock, uint64_t ns)
{
	if (!clock || (int64_t)ns <= 0 || (int64_t)(ns - clock->time_zero) < 0)
		return 0;
	return tsc_from_perf_ns(clock, ns);
}
