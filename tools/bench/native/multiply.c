/*
 * Synthesises a large machine's bundle from a small one's. Each group of CPUs gets its own copy of the
 * processes, the recording repeats until the size is reached, and a thread crashes at the end.
 * The source must be of a steady state, in which no process starts or ends.
 */
#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "bundle/packet.h"
#include "decoder/formats/draft.h"
#include "tools/bench/native/support.h"

enum {
	IDS_PER_COPY = 1000,
	TSC_PACKET_PAYLOAD_BYTES = 7,
	/* No TMA, and no MTC up to period 9, shows a crystal counter bit above these. */
	VISIBLE_CRYSTAL_BITS = 17,
};

struct plan {
	const Bundle *source;
	Draft *draft;
	uint32_t source_cpus;
	uint32_t copies;
	uint64_t period_tsc;
	uint64_t end_tsc;
};

static void renumber(int32_t *id, uint32_t copy)
{
	if (*id > 0)
		*id += (int32_t)(copy * IDS_PER_COPY);
}

/* Returns false for a record that is about no process. */
static bool renumber_record(struct record *record, uint32_t copy)
{
	switch (record->kind) {
	case RECORD_SWITCH:
		renumber(&record->switched.prev_pid, copy);
		renumber(&record->switched.prev_tid, copy);
		renumber(&record->switched.next_pid, copy);
		renumber(&record->switched.next_tid, copy);
		return true;
	case RECORD_RUNNING:
		renumber(&record->running.pid, copy);
		renumber(&record->running.tid, copy);
		return true;
	case RECORD_WAKE:
		renumber(&record->wake.waker_tid, copy);
		renumber(&record->wake.woken_tid, copy);
		return true;
	case RECORD_TASK:
		renumber(&record->task.pid, copy);
		renumber(&record->task.tid, copy);
		return true;
	case RECORD_MAP:
		renumber(&record->map.pid, copy);
		return record->map.pid != PID_KERNEL;
	default:
		return false;
	}
}

static void copy_content(const struct plan *plan, struct content_id id)
{
	Stream *content = bundle_content(plan->source, id);
	g_autoptr(GByteArray) bytes = read_chunks(content, 0, stream_count(content));

	draft_add_content(plan->draft, (struct bytes){ bytes->data, bytes->len });
}

static void copy_state(const struct plan *plan)
{
	g_autoptr(GArray) records = read_records(bundle_stream(plan->source, STREAM_STATE, 0));

	for (guint i = 0; i < records->len; i++) {
		struct record record = g_array_index(records, struct record, i);

		if (record.kind == RECORD_EXIT)
			continue;
		if (record.kind == RECORD_IMAGE) {
			copy_content(plan, record.image.content);
			copy_content(plan, record.image.symbols);
		}
		draft_add_state(plan->draft, &record);
		for (uint32_t copy = 1; copy < plan->copies && renumber_record(&record, 1); copy++)
			draft_add_state(plan->draft, &record);
	}
}

static void delay_packets(GByteArray *trace, uint64_t delay_tsc)
{
	for (guint offset = 0; offset < trace->len;) {
		struct packet packet =
			packet_parse((struct bytes){ trace->data + offset, trace->len - offset });
		uint64_t tsc = GUINT64_TO_LE(packet.payload + delay_tsc);

		if (packet.type == PACKET_BAD || packet.type == PACKET_CUT)
			return;
		if (packet.type == PACKET_TSC)
			memcpy(trace->data + offset + 1, &tsc, TSC_PACKET_PAYLOAD_BYTES);
		offset += packet.size_bytes;
	}
}

/* What lies outside would overlap the next repetition. */
static bool is_in_window(const struct plan *plan, uint64_t tsc)
{
	const Manifest *source = bundle_manifest(plan->source);

	return tsc >= source->start_tsc && tsc <= source->end_tsc;
}

static void repeat_trace(const struct plan *plan, uint32_t cpu, uint64_t delay_tsc)
{
	Stream *stream = bundle_stream(plan->source, STREAM_PT, cpu);
	size_t first = stream_find(stream, bundle_manifest(plan->source)->start_tsc) + 1;

	for (size_t i = first; i < stream_count(stream); i++) {
		struct chunk chunk = *stream_chunk(stream, i);

		if (!is_in_window(plan, chunk.last_tsc))
			return;
		chunk.first_tsc += delay_tsc;
		chunk.last_tsc += delay_tsc;
		if (chunk.first_tsc >= plan->end_tsc)
			return;
		if (i == first)
			chunk.gap = GAP_NOT_TRACED;

		g_autoptr(GByteArray) trace = read_chunks(stream, i, i + 1);

		delay_packets(trace, delay_tsc);
		for (uint32_t copy = 0; copy < plan->copies; copy++) {
			chunk.lane = copy * plan->source_cpus + cpu;
			draft_add_pt_chunk(plan->draft, &chunk, (struct bytes){ trace->data, trace->len });
		}
	}
}

/* Notes in `crash` the last thread to leave a CPU. */
static void repeat_schedule(const struct plan *plan, uint32_t cpu, uint64_t delay_tsc, struct record *crash)
{
	g_autoptr(GArray) records = read_records(bundle_stream(plan->source, STREAM_SCHEDULE, cpu));

	for (guint i = 0; i < records->len; i++) {
		struct record record = g_array_index(records, struct record, i);

		if (!is_in_window(plan, record.tsc))
			continue;
		record.tsc += delay_tsc;
		if (record.tsc >= plan->end_tsc)
			return;
		if (record.kind == RECORD_SWITCH && record.switched.prev_tid > 0 && record.tsc > crash->tsc) {
			crash->tsc = record.tsc - 1;
			crash->signal.pid = record.switched.prev_pid;
			crash->signal.tid = record.switched.prev_tid;
		}
		for (uint32_t copy = 0; copy < plan->copies; copy++, renumber_record(&record, 1))
			draft_add_schedule(plan->draft, copy * plan->source_cpus + cpu, &record);
	}
}

static struct plan make_plan(const Bundle *source, uint32_t cpus, double raw_bytes)
{
	const Manifest *manifest = bundle_manifest(source);
	struct plan plan = { .source = source, .draft = draft_new(manifest) };
	uint64_t length_tsc = manifest->end_tsc - manifest->start_tsc;
	uint64_t step_tsc = ((uint64_t)manifest->tsc.ctc_numerator << VISIBLE_CRYSTAL_BITS) /
			    manifest->tsc.ctc_denominator;
	double source_bytes = 0;

	for (Stream *stream; (stream = bundle_stream(source, STREAM_PT, plan.source_cpus));
	     plan.source_cpus++)
		source_bytes += (double)stream_raw_bytes(stream);
	if (!plan.source_cpus || cpus < plan.source_cpus)
		errx(1, "cannot make %u CPUs of %u", cpus, plan.source_cpus);
	plan.copies = cpus / plan.source_cpus;
	plan.period_tsc = (length_tsc / step_tsc + 1) * step_tsc;

	uint64_t traced_tsc = (uint64_t)(raw_bytes / (source_bytes * plan.copies) * (double)length_tsc);
	/* The end keeps clear of the holes where repetitions meet. */
	uint64_t rest_tsc = CLAMP(traced_tsc % length_tsc, length_tsc / 20, length_tsc - length_tsc / 10);

	plan.end_tsc = manifest->start_tsc + traced_tsc / length_tsc * plan.period_tsc + rest_tsc;
	return plan;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: multiply SOURCE CPUS RAW_BYTES OUTPUT");

	g_autoptr(Bundle) source = NULL;

	exit_on_error(bundle_open(argv[1], &source));

	struct plan plan = make_plan(source, strtoul(argv[2], NULL, 10), strtod(argv[3], NULL));
	struct record crash = { .kind = RECORD_SIGNAL, .signal.number = SIGSEGV };
	uint64_t start_tsc = bundle_manifest(source)->start_tsc;

	copy_state(&plan);
	for (uint64_t delay_tsc = 0; start_tsc + delay_tsc < plan.end_tsc; delay_tsc += plan.period_tsc) {
		for (uint32_t cpu = 0; cpu < plan.source_cpus; cpu++) {
			repeat_trace(&plan, cpu, delay_tsc);
			repeat_schedule(&plan, cpu, delay_tsc, &crash);
		}
	}
	draft_add_state(plan.draft, &crash);
	draft_manifest(plan.draft)->end_tsc = plan.end_tsc;
	exit_on_error(draft_save(plan.draft, argv[4]));
	draft_free(plan.draft);
	return 0;
}
