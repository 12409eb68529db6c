#include "decoder/formats/export/thread_trace.h"

struct thread_trace thread_trace_start(const Trace *trace)
{
	return (struct thread_trace){ .encoder = { .out = g_byte_array_new(),
						   .timed = trace->manifest->timed } };
}

void thread_trace_clear(struct thread_trace *thread_trace)
{
	g_byte_array_unref(thread_trace->encoder.out);
}

void thread_trace_finish(struct thread_trace *thread_trace)
{
	encoder_halt(&thread_trace->encoder, thread_trace->next_ip);
}

void thread_trace_add(struct thread_trace *thread_trace, struct replay replay,
		      const struct selection *selection, const struct flow *flow, const struct span *span)
{
	struct encoder *encoder = &thread_trace->encoder;
	uint64_t first_insn, end_insn;

	if (!selection_has_thread_at(selection, span->thread, span->start_tsc))
		return;
	selection_clip(selection, flow, span, &first_insn, &end_insn);
	if (span->start_tsc != thread_trace->end_tsc || span->event == EVENT_SWITCH ||
	    span->state == SPAN_GAP)
		thread_trace_finish(thread_trace);
	thread_trace->in_gap |= span->state == SPAN_GAP && thread_trace->has_run;
	if (first_insn == end_insn && !encoder->running)
		return;
	if (thread_trace->in_gap)
		encoder_overflow(encoder);
	if (!encoder->running)
		encoder_tick(encoder, MAX(span->start_tsc, selection->from_tsc), TICK_FIRM);
	replay.encoder = encoder;
	replay.stop = encoder_halt;
	replay.latest_tsc = MIN(span->end_tsc, selection->to_tsc);
	replay_span(&replay, flow, span, first_insn, end_insn);
	*thread_trace = (struct thread_trace){ *encoder, span->end_tsc, span->next_ip, true, false };
}
