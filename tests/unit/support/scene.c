#include "tests/unit/support/scene.h"

#include <glib/gstdio.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <unistd.h>

#include "decoder/analysis/agreement.h"

Scene *scene_new(void)
{
	Scene *scene = g_new0(Scene, 1);

	scene->draft = draft_new(NULL);
	scene->manifest = draft_manifest(scene->draft);
	scene->manifest->timed = scene->manifest->traces_user = true;
	scene->manifest->tsc = (struct tsc_parameters){
		.time_mult = 1, .ctc_numerator = SCENE_CTC_RATIO, .ctc_denominator = 1, .nominal_ratio = 10
	};
	scene->manifest->pt_config = PT_CONFIG_TSC | PT_CONFIG_MTC | PT_CONFIG_BRANCH;
	scene->manifest->cpu_family = 6;
	scene->manifest->cpu_model = 0x5e;
	scene->manifest->end_tsc = 100000;
	close(g_file_open_tmp("scene-XXXXXX.fpt", &scene->path, NULL));
	return scene;
}

Scene *scene_with_code(const char *hex)
{
	Scene *scene = scene_new();

	scene_run(scene, 0, SCENE_PID);
	scene_map(scene, SCENE_PID, 0, 0x1000, hex);
	return scene;
}

void scene_free(Scene *scene)
{
	trace_free(scene->trace);
	draft_free(scene->draft);
	g_unlink(scene->path);
	g_free(scene->path);
	g_free(scene);
}

GByteArray *bytes_from_hex(const char *hex)
{
	GByteArray *bytes = g_byte_array_new();

	for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " "))
		g_byte_array_append(
			bytes, &(uint8_t){ g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1]) },
			1);
	return bytes;
}

void scene_map_bytes(Scene *scene, int32_t pid, uint64_t tsc, uint64_t address, struct bytes code)
{
	struct image_record image = { .id = ++scene->images,
				      .kind = IMAGE_MEMORY,
				      .path = "code",
				      .content = draft_add_content(scene->draft, code) };

	draft_add_state(scene->draft, &(struct record){ RECORD_IMAGE, tsc, .image = image });
	draft_add_state(scene->draft,
			&(struct record){ RECORD_MAP, tsc, .map = { pid, address, code.size, 0, image.id } });
}

void scene_map(Scene *scene, int32_t pid, uint64_t tsc, uint64_t address, const char *hex)
{
	g_autoptr(GByteArray) code = bytes_from_hex(hex);

	scene_map_bytes(scene, pid, tsc, address, (struct bytes){ code->data, code->len });
}

void scene_run(Scene *scene, uint64_t tsc, int32_t tid)
{
	draft_add_schedule(scene->draft, scene->lane,
			   &(struct record){ RECORD_RUNNING, tsc, .running = { tid, tid } });
}

void scene_switch(Scene *scene, uint64_t tsc, int32_t prev_tid, int32_t next_tid)
{
	draft_add_schedule(
		scene->draft, scene->lane,
		&(struct record){ RECORD_SWITCH, tsc,
				  .switched = { prev_tid, prev_tid, next_tid, next_tid, LEAVE_SLEEP } });
}

static struct pt_packet_ip address_payload(Scene *scene, const char *value)
{
	if (!value)
		return (struct pt_packet_ip){ pt_ipc_suppressed, 0 };

	uint64_t ip = g_ascii_strtoull(value, NULL, 16), changed = ip ^ scene->last_ip;

	scene->last_ip = ip;
	if (!(changed >> 32))
		return (struct pt_packet_ip){ changed >> 16 ? pt_ipc_update_32 : pt_ipc_update_16, ip };
	if (!(changed >> 48) && (ip & 1))
		return (struct pt_packet_ip){ pt_ipc_update_48, ip };
	return (struct pt_packet_ip){ ip & 2 ? pt_ipc_full : pt_ipc_sext_48, ip };
}

static struct pt_packet_tnt bits_payload(const char *value)
{
	struct pt_packet_tnt tnt = { .bit_size = strlen(value) };

	for (; *value; value++)
		tnt.payload = tnt.payload << 1 | (*value == 'T');
	return tnt;
}

static struct pt_packet_mode mode_payload(const char *value)
{
	if (g_ascii_isdigit(*value))
		return (struct pt_packet_mode){ pt_mol_exec, .bits.exec = { .csl = value[0] == '6',
									    .csd = value[0] == '3' } };
	return (struct pt_packet_mode){ pt_mol_tsx,
					.bits.tsx = { .intx = value[0] == 'b', .abrt = value[0] == 'a' } };
}

static enum pt_packet_type type_named(const char *name)
{
	static const char *const names[] = {
		[ppt_pad] = "pad",	 [ppt_psb] = "psb",	[ppt_psbend] = "psbend", [ppt_fup] = "fup",
		[ppt_tip] = "tip",	 [ppt_tip_pge] = "pge", [ppt_tip_pgd] = "pgd",	 [ppt_tnt_8] = "tnt",
		[ppt_tnt_64] = "long",	 [ppt_mode] = "mode",	[ppt_pip] = "pip",	 [ppt_vmcs] = "vmcs",
		[ppt_cbr] = "cbr",	 [ppt_tsc] = "tsc",	[ppt_tma] = "tma",	 [ppt_mtc] = "mtc",
		[ppt_cyc] = "cyc",	 [ppt_stop] = "stop",	[ppt_ovf] = "ovf",	 [ppt_mnt] = "mnt",
		[ppt_exstop] = "exstop", [ppt_mwait] = "mwait", [ppt_pwre] = "pwre",	 [ppt_pwrx] = "pwrx",
		[ppt_ptw] = "ptw",
	};
	size_t length = strcspn(name, "+");

	for (size_t type = 0; type < G_N_ELEMENTS(names); type++)
		if (names[type] && strlen(names[type]) == length && strncmp(names[type], name, length) == 0)
			return type;
	assert_string_equal(name, "tsx");
	return ppt_mode;
}

static struct pt_packet packet_from(Scene *scene, const char *name, const char *value)
{
	struct pt_packet packet = { .type = type_named(name) };
	const char *text = value ?: "";
	char *rest;
	uint64_t number = g_ascii_strtoull(text, &rest, 10);

	switch (packet.type) {
	case ppt_psb:
	case ppt_ovf:
		scene->last_ip = 0;
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		packet.payload.ip = address_payload(scene, value);
		break;
	case ppt_tnt_8:
	case ppt_tnt_64:
		packet.payload.tnt = bits_payload(text);
		break;
	case ppt_mode:
		packet.payload.mode = mode_payload(text);
		break;
	case ppt_pip:
		packet.payload.pip = (struct pt_packet_pip){ 0x5000, text[0] == 'g' };
		break;
	case ppt_cbr:
		packet.payload.cbr.ratio = number;
		break;
	case ppt_tsc:
		packet.payload.tsc.tsc = number;
		break;
	case ppt_tma:
		packet.payload.tma = (struct pt_packet_tma){ number, g_ascii_strtoull(rest + 1, NULL, 10) };
		break;
	case ppt_mtc:
		packet.payload.mtc.ctc = number;
		break;
	case ppt_cyc:
		packet.payload.cyc.value = number;
		break;
	case ppt_exstop:
		packet.payload.exstop.ip = strchr(name, '+') != NULL;
		break;
	case ppt_ptw:
		packet.payload.ptw = (struct pt_packet_ptw){ g_ascii_strtoull(text, NULL, 16), 1,
							     strchr(name, '+') != NULL };
		break;
	default:
		break;
	}
	return packet;
}

static void emit_word(Scene *scene, const char *word)
{
	g_auto(GStrv) parts = g_strsplit(word, "=", 2);
	Cutter *cutter = draft_cutter(scene->draft, scene->lane);

	if (strcmp(parts[0], "raw") == 0) {
		g_autoptr(GByteArray) raw = bytes_from_hex(parts[1]);

		cutter_feed(cutter, (struct bytes){ raw->data, raw->len }, scene->near_tsc);
		return;
	}

	uint8_t buffer[32];
	struct pt_config config = { .size = sizeof(config), .begin = buffer, .end = buffer + sizeof(buffer) };
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	struct pt_packet packet = packet_from(scene, parts[0], parts[1]);
	int size = pt_enc_next(encoder, &packet);

	pt_free_encoder(encoder);
	assert_true(size > 0);
	cutter_feed(cutter, (struct bytes){ buffer, size }, scene->near_tsc);
}

void scene_emit(Scene *scene, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_auto(GStrv) words = g_strsplit(text, " ", -1);

	for (char **word = words; *word; word++)
		if (**word)
			emit_word(scene, *word);
}

Trace *scene_open(Scene *scene)
{
	struct error *err = scene->trace ? NULL : draft_save(scene->draft, scene->path) ?: trace_open(scene->path, &scene->trace);

	if (err)
		fail_msg("%s", err->message);
	return scene->trace;
}

void span_each_insn(const Trace *trace, const struct flow *flow, const struct span *span,
		    void (*visit)(void *context, uint64_t insn, uint64_t ip), void *context)
{
	uint64_t insn = span->first_insn;
	struct path path;

	for (size_t step = span->first_step; step < span->end_step; step++) {
		path_follow(trace->graph, flow->steps[step].key, &path);
		for (size_t i = 0; i < path.count; i++) {
			const struct node *node = &trace->graph->nodes[path.nodes[i]];
			uint64_t ip =
				graph_ip(trace->graph,
					 (struct position){ path.nodes[i], flow->steps[step].placement });

			for (size_t j = 0; j < node->insns; ip += node->lengths[j++])
				visit(context, insn++, ip);
		}
	}
	assert_int_equal(insn, span->end_insn);
}

static void say_insn(void *text, [[maybe_unused]] uint64_t insn, uint64_t ip)
{
	g_string_append_printf(text, " %s%" PRIx64, ip_is_kernel(ip) ? "k" : "",
			       ip_is_kernel(ip) ? ip & UINT16_MAX : ip);
}

static void say_span(const Trace *trace, const struct flow *flow, const struct span *span,
		     const struct thread **owner, GString *text)
{
	if (span->state != SPAN_PAUSED && span->thread != *owner) {
		g_string_append_printf(text, " @%d",
				       span->thread ? thread_identity(span->thread, span->start_tsc)->tid
						    : TID_UNKNOWN);
		*owner = span->thread;
	}
	if (span->event == EVENT_GAP)
		g_string_append_printf(text, " [%s]", gap_cause_name(span->cause));
	else if (span->event == EVENT_PTWRITE)
		g_string_append_printf(text, " [ptwrite %" PRIx64 "]", span->payload);
	else if (span->event > EVENT_PAUSE && span->event != EVENT_SWITCH)
		g_string_append_printf(text, " [%s]", span_event_name(span->event));
	span_each_insn(trace, flow, span, say_insn, text);
}

static void assert_same_without_sketches(const Trace *trace, Decoder *decoder, const struct flow *flow)
{
	struct flow plain = {};

	decoder_run(decoder, &flow->unit, ENGINE_WALKER_ALONE, &plain);

	g_autofree char *difference = flows_difference(trace, flow, &plain);

	assert_string_equal(difference ?: "", "");
	assert_int_equal(flow->statistics.libipt_segments, plain.statistics.libipt_segments);
	assert_int_equal(flow->tick_count, plain.tick_count);
	assert_memory_equal(flow->ticks, plain.ticks, flow->tick_count * sizeof(*flow->ticks));
	flow_clear(&plain);
}

char *scene_play(Scene *scene)
{
	const Trace *trace = scene_open(scene);
	g_autoptr(Decoder) decoder = decoder_new(trace);
	GString *text = g_string_new(NULL);
	struct flow walked = {}, reference = {};
	const struct thread *owner = NULL;
	struct unit unit;

	for (bool more = unit_first(trace, scene->lane, 0, &unit); more; more = unit_next(trace, &unit)) {
		decoder_run(decoder, &unit, ENGINE_WALKER, &walked);
		decoder_run(decoder, &unit, ENGINE_LIBIPT, &reference);

		g_autofree char *difference = flows_difference(trace, &walked, &reference);

		assert_string_equal(difference ?: "", "");
		assert_same_without_sketches(trace, decoder, &walked);
		scene->statistics.segments += walked.statistics.segments;
		scene->statistics.libipt_segments += walked.statistics.libipt_segments;
		scene->statistics.time_corrections += walked.statistics.time_corrections;
		scene->statistics.skipped_bytes += walked.statistics.skipped_bytes;
		for (size_t i = 0; unit.hole != GAP_NOT_TRACED && i < walked.span_count; i++)
			say_span(trace, &walked, &walked.spans[i], &owner, text);
	}
	flow_clear(&walked);
	flow_clear(&reference);
	return g_strchug(g_string_free(text, FALSE));
}

void scene_expect(Scene *scene, const char *expected)
{
	g_autofree char *played = scene_play(scene);

	assert_string_equal(played, expected);
}
