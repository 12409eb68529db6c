/*
 * Seeded random programs on a simulated CPU, which knows the address and the true time of each instruction.
 * Its packets come from libipt's encoder, with every freedom that the architecture leaves to the hardware.
 */
#include <inttypes.h>

#include "decoder/flow/lexer.h"
#include "tests/unit/support/scene.h"

#define BASE 0x7f12ffffff00 /* the code straddles the borders of address compression */
#define PROGRAM_INSNS 400
#define RUN_INSNS 12000
#define RETURN_STACK 64
#define SEEDS 120

enum op {
	OP_PLAIN,
	OP_BRANCH,
	OP_JUMP,
	OP_CALL,
	OP_RETURN,
	OP_JUMP_INDIRECT,
	OP_CALL_INDIRECT,
	OP_SYSCALL
};

struct insn {
	enum op op;
	uint64_t ip;
	int target;
};

struct executed {
	uint64_t ip, tsc;
};

struct cpu {
	Scene *scene;
	GRand *random;
	struct insn program[PROGRAM_INSNS + 1];
	size_t tnt_capacity;
	bool defers, compresses, counts_cycles;
	unsigned int mtc_shift;

	uint64_t tsc, cyc_tsc;
	GString *bits, *deferred;
	GArray *calls, *executed;
	size_t compressible; /* of the innermost calls */
};

static int pick(struct cpu *cpu, int below)
{
	return g_rand_int_range(cpu->random, 0, below);
}

static void write_program(struct cpu *cpu)
{
	static const char *const plain[] = { "90",     "4889c3", "0f1f440000", "48b8e8c3ffe0eb000f05",
					     "c5f877", "f3a4",	 "f30f1efa" };
	static const char *const others[] = { [OP_BRANCH] = "0f8500000000",  [OP_JUMP] = "e900000000",
					      [OP_CALL] = "e800000000",	     [OP_RETURN] = "c3",
					      [OP_JUMP_INDIRECT] = "3effe0", [OP_CALL_INDIRECT] = "41ff5508",
					      [OP_SYSCALL] = "0f05" };
	static const enum op mix[] = { OP_BRANCH, OP_BRANCH,	    OP_BRANCH,	      OP_BRANCH,
				       OP_JUMP,	  OP_CALL,	    OP_CALL,	      OP_RETURN,
				       OP_RETURN, OP_JUMP_INDIRECT, OP_CALL_INDIRECT, OP_SYSCALL };
	g_autoptr(GByteArray) code = g_byte_array_new();
	int plainness = 1 + pick(cpu, 30), ops = (int)G_N_ELEMENTS(mix) - (pick(cpu, 2) ? 0 : 1);

	for (int i = 0; i < PROGRAM_INSNS; i++) {
		enum op op = i == PROGRAM_INSNS - 1 ? OP_JUMP_INDIRECT
			     : pick(cpu, plainness) ? OP_PLAIN
						    : mix[pick(cpu, ops)];
		g_autoptr(GByteArray) bytes =
			bytes_from_hex(op ? others[op] : plain[pick(cpu, G_N_ELEMENTS(plain))]);
		/* Direct jumps go forwards: a loop without a packet cannot be counted by any decoder. */
		int target = op == OP_BRANCH || i == PROGRAM_INSNS - 1
				     ? pick(cpu, PROGRAM_INSNS)
				     : i + 1 + pick(cpu, PROGRAM_INSNS - i - 1);

		cpu->program[i] = (struct insn){ op, BASE + code->len, target };
		g_byte_array_append(code, bytes->data, bytes->len);
	}
	for (const struct insn *insn = cpu->program; insn < cpu->program + PROGRAM_INSNS; insn++)
		if (insn->op >= OP_BRANCH && insn->op <= OP_CALL)
			memcpy(code->data + (insn[1].ip - BASE) - 4,
			       to_le32(cpu->program[insn->target].ip - insn[1].ip).bytes, 4);
	scene_map_bytes(cpu->scene, SCENE_PID, 0, BASE, (struct bytes){ code->data, code->len });
}

static void emit_cycles(struct cpu *cpu, uint64_t tsc)
{
	/* The core runs a little faster than CBR says, so that estimates overshoot. */
	if (cpu->counts_cycles)
		scene_emit(cpu->scene, "cyc=%" PRIu64, (tsc - cpu->cyc_tsc) * 9 / 4);
	cpu->cyc_tsc = tsc;
}

static void flush_bits(struct cpu *cpu)
{
	if (cpu->bits->len) {
		emit_cycles(cpu, cpu->tsc);
		scene_emit(cpu->scene, "%s=%s %s", cpu->bits->len > 6 ? "long" : "tnt", cpu->bits->str,
			   cpu->deferred->str);
	}
	g_string_truncate(cpu->bits, 0);
	g_string_truncate(cpu->deferred, 0);
}

static void emit_bit(struct cpu *cpu, bool taken)
{
	if (g_string_append_c(cpu->bits, taken ? 'T' : 'N')->len == cpu->tnt_capacity)
		flush_bits(cpu);
}

static void emit_address(struct cpu *cpu, const char *packet, int index)
{
	flush_bits(cpu);
	emit_cycles(cpu, cpu->tsc);
	scene_emit(cpu->scene, "%s=%" PRIx64 " %s", packet, cpu->program[index].ip,
		   pick(cpu, 8) ? "" : "pad pad");
}

/* An MTC does not flush the bits that the CPU holds. */
static void pass_time(struct cpu *cpu, uint64_t ticks)
{
	uint64_t period = (uint64_t)SCENE_CTC_RATIO << cpu->mtc_shift;

	for (uint64_t count = cpu->tsc / period + 1; count * period <= cpu->tsc + ticks; count++) {
		emit_cycles(cpu, count * period);
		scene_emit(cpu->scene, "mtc=%" PRIu64, count & 0xff);
	}
	cpu->tsc += ticks;
}

static void emit_psb(struct cpu *cpu, int index)
{
	flush_bits(cpu);
	scene_emit(cpu->scene,
		   "psb tsc=%" PRIu64 " tma=%" PRIu64 ",%" PRIu64 " cbr=20 mode=64 fup=%" PRIx64 " psbend",
		   cpu->tsc & ((1UL << 56) - 1), cpu->tsc / SCENE_CTC_RATIO & 0xffff,
		   cpu->tsc % SCENE_CTC_RATIO, cpu->program[index].ip);
	cpu->cyc_tsc = cpu->tsc;
	cpu->compressible = 0;
}

static void visit_kernel(struct cpu *cpu, int resume_index)
{
	flush_bits(cpu);
	scene_emit(cpu->scene, "pgd");
	pass_time(cpu, pick(cpu, 8 << cpu->mtc_shift));
	emit_address(cpu, "pge", resume_index);
}

static int jump_indirectly(struct cpu *cpu)
{
	int target = pick(cpu, 20) * (PROGRAM_INSNS / 20);

	if (cpu->defers && cpu->bits->len)
		g_string_append_printf(cpu->deferred, " tip=%" PRIx64, cpu->program[target].ip);
	else
		emit_address(cpu, "tip", target);
	return target;
}

static void push(struct cpu *cpu, int index)
{
	g_array_append_val(cpu->calls, index);
	cpu->compressible = MIN(cpu->compressible + 1, RETURN_STACK);
}

static int pop(struct cpu *cpu)
{
	int target = cpu->calls->len ? g_array_index(cpu->calls, int, cpu->calls->len - 1)
				     : pick(cpu, PROGRAM_INSNS);

	g_array_set_size(cpu->calls, cpu->calls->len - (cpu->calls->len > 0));
	if (cpu->compresses && cpu->compressible && pick(cpu, 50)) {
		cpu->compressible--;
		emit_bit(cpu, true);
	} else {
		/* The SDM's CPU pops one call. One that forgets them all is as legal. */
		cpu->compressible = cpu->compressible && pick(cpu, 4) ? cpu->compressible - 1 : 0;
		emit_address(cpu, "tip", target);
	}
	return target;
}

static int execute(struct cpu *cpu, int index)
{
	const struct insn *insn = &cpu->program[index];
	bool taken = pick(cpu, 2);

	g_array_append_vals(cpu->executed, &(struct executed){ insn->ip, cpu->tsc }, 1);
	if (insn->op == OP_CALL_INDIRECT || (insn->op == OP_CALL && insn->target != index + 1))
		push(cpu, index + 1);
	switch (insn->op) {
	case OP_BRANCH:
		emit_bit(cpu, taken);
		return taken ? insn->target : index + 1;
	case OP_JUMP:
	case OP_CALL:
		return insn->target;
	case OP_RETURN:
		return pop(cpu);
	case OP_JUMP_INDIRECT:
	case OP_CALL_INDIRECT:
		return jump_indirectly(cpu);
	case OP_SYSCALL:
		visit_kernel(cpu, index + 1);
		return index + 1;
	default:
		return index + 1;
	}
}

static void run_program(struct cpu *cpu)
{
	int index = 0, slowness = 1 + (1 << cpu->mtc_shift) / (1 + pick(cpu, 20));

	emit_psb(cpu, index);
	while (cpu->executed->len < RUN_INSNS) {
		index = execute(cpu, index);
		pass_time(cpu, pick(cpu, 1 + slowness));
		if (!pick(cpu, 3000))
			emit_psb(cpu, index);
		if (pick(cpu, 500))
			continue;
		emit_address(cpu, "fup", index);
		if (pick(cpu, 2))
			visit_kernel(cpu, index);
		else
			emit_address(cpu, "tip", index = pick(cpu, PROGRAM_INSNS));
	}
	emit_address(cpu, "fup", index);
	scene_emit(cpu->scene, "pgd");
}

struct check {
	const GArray *executed;
	size_t count;
	const struct flow *flow;
	const struct span *span;
	uint64_t last_tsc;
};

static void check_insn(void *context, uint64_t insn, uint64_t ip)
{
	struct check *check = context;
	struct time_bounds bounds = flow_insn_bounds(check->flow, check->span, insn);
	struct pace pace = pace_over(check->flow, check->span);
	uint64_t tsc = pace_tsc(&pace, insn);

	assert_true(check->count < check->executed->len);

	const struct executed *truth = &g_array_index(check->executed, struct executed, check->count++);

	assert_int_equal(ip, truth->ip);
	assert_in_range(truth->tsc, bounds.earliest_tsc, bounds.latest_tsc);
	assert_in_range(tsc, MAX(bounds.earliest_tsc, check->last_tsc), bounds.latest_tsc);
	check->last_tsc = tsc;
}

/* Returns the share of the steps that came from sketches. */
static double check_decoding(struct cpu *cpu, enum engine engine)
{
	size_t steps = 0, sketched_steps = 0;
	const Trace *trace = scene_open(cpu->scene);
	g_autoptr(Decoder) decoder = decoder_new(trace);
	struct flow flow = {};
	struct check check = { .executed = cpu->executed, .flow = &flow };
	struct unit unit;

	for (bool more = unit_first(trace, 0, 0, &unit); more; more = unit_next(trace, &unit)) {
		decoder_run(decoder, &unit, engine, &flow);
		assert_true(engine == ENGINE_LIBIPT || flow.statistics.libipt_segments == 0);
		steps += flow.step_count;
		sketched_steps += flow.statistics.sketched_steps;
		for (check.span = flow.spans; check.span < flow.spans + flow.span_count; check.span++)
			span_each_insn(trace, &flow, check.span, check_insn, &check);
	}
	assert_int_equal(check.count, cpu->executed->len);
	flow_clear(&flow);
	return (double)sketched_steps / (double)steps;
}

/* A `common` CPU has only short TNTs, and defers no TIP. Returns as check_decoding() does. */
static double simulate(uint32_t seed, bool common)
{
	g_autoptr(Scene) scene = scene_new();
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GString) bits = g_string_new(NULL), deferred = g_string_new(NULL);
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(int)),
			  executed = g_array_new(FALSE, FALSE, sizeof(struct executed));
	struct cpu cpu = { .scene = scene,
			   .random = random,
			   .bits = bits,
			   .deferred = deferred,
			   .calls = calls,
			   .executed = executed };

	cpu.tnt_capacity = pick(&cpu, 3) || common ? 6 : 47;
	cpu.defers = !pick(&cpu, 3) && !common;
	cpu.compresses = pick(&cpu, 4);
	cpu.counts_cycles = !pick(&cpu, 3);
	cpu.mtc_shift = seed % 16;
	/* The 56 bits of a TSC packet wrap during the run. */
	scene->near_tsc = cpu.tsc = (3ULL << 56) - pick(&cpu, 500 << cpu.mtc_shift) - 1;
	scene->manifest->pt_config |= cpu.mtc_shift << PT_CONFIG_MTC_PERIOD_SHIFT;
	scene_run(scene, 0, SCENE_PID);
	write_program(&cpu);
	run_program(&cpu);
	scene->manifest->end_tsc = cpu.tsc + 1;
	check_decoding(&cpu, ENGINE_WALKER_ALONE);
	check_decoding(&cpu, ENGINE_LIBIPT);
	g_free(scene_play(scene));
	return check_decoding(&cpu, ENGINE_WALKER);
}

static void random_programs_decode_to_what_ran_and_when(void **)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++)
		simulate(seed, false);
}

/*
 * Sketches that never fitted would give the right result too, only slowly. They leave out the way to each
 * interrupt and system call, of which these programs have a great many.
 */
static void sketches_do_most_of_the_walking(void **)
{
	double shares = 0;

	if (!lexer_is_supported()) {
		print_message("this CPU lacks AVX2\n");
		skip();
	}
	for (uint32_t seed = SEEDS; seed < 2 * SEEDS; seed++)
		shares += simulate(seed, true);
	assert_in_range((unsigned int)(100 * shares / SEEDS), 75, 100);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_programs_decode_to_what_ran_and_when),
		cmocka_unit_test(sketches_do_most_of_the_walking),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
