/* What real silicon emits and the virtual machine does not. The right answers are read off the code by eye.
 */
#include "decoder/analysis/activity.h"
#include "decoder/analysis/coverage.h"
#include "decoder/flow/errata.h"
#include "tests/unit/support/scene.h"

#define START "psb tsc=100 tma=25,0 cbr=10 mode=64 psbend pge=1000 "

/* 1000 nop; 1001 jne 1000; 1003 jmp *rax; 1005 nop; 1006 jne 1005; 1008 syscall */
#define LOOPS "90 75fd ffe0 90 75fd 0f05"
/* 1000 call 1007; 1005 syscall; 1007 nop; 1008 ret */
#define ONE_CALL "e802000000 0f05 90 c3"
/* 1000 call 1007; 1005 syscall; 1007 call 1010; 100c pause; 100e jmp 100c; 1010 mov %rax,(%rsp); ret; ret */
#define RETPOLINE "e802000000 0f05 e804000000 f390 ebfc 48890424 c3 c3"
#define NOPS "90 90 90 90 0f05"

struct example {
	const char *name, *code, *packets, *expected;
	bool needs_libipt;
};

static const struct example examples[] = {
	{ "long TNT", LOOPS, START "long=TTTTTTTN pgd=9000",
	  "@7 1000 1001 1000 1001 1000 1001 1000 1001 1000 1001 1000 1001 1000 1001 1000 1001 1003", false },
	{ "a deferred TIP", LOOPS, START "tnt=TNTN mtc=26 tip=1005 pgd",
	  "@7 1000 1001 1000 1001 1003 1005 1006 1005 1006 1008", false },
	{ "a TIP deferred before all bits", LOOPS, START "tnt=N tnt=TN tip=1005 pgd",
	  "@7 1000 1001 1003 1005 1006 1005 1006 1008", false },
	{ "padding and status between the halves of an interrupt", NOPS,
	  START "pad fup=1001 pad pip=host mtc=26 cyc=3 tip=1003 mnt pgd", "@7 1000 [interrupt] 1003 1004",
	  false },
	{ "a compressed return", ONE_CALL, START "tnt=T pgd", "@7 1000 1007 1008 1005", false },
	{ "a return after a PSB", ONE_CALL, START "psb tsc=200 mode=64 fup=1008 psbend tip=1005 pgd",
	  "@7 1000 1007 1008 1005", false },
	{ "a call to the next instruction is not on the return stack", "e802000000 0f05 e800000000 58 c3",
	  START "tnt=T pgd", "@7 1000 1007 100c 100d 1005", false },
	{ "a retpoline's return is not compressed, and pops all the same", RETPOLINE,
	  START "tip=1015 tnt=T pgd", "@7 1000 1007 1010 1014 1015 1005", false },
	{ "a retpoline in a segment that libipt takes", RETPOLINE, START "ovf fup=1000 tip=1015 tnt=T pgd",
	  "@7 [overflow] 1000 1007 1010 1014 1015 1005", true },
	/* 1000 call 1009; 1005 jne 1005; 1007 syscall; 1009 call 100f; 100e ret; 100f call 1015; 1014 int3;
	   ret; ret */
	{ "compressed returns and branches after one that went elsewhere",
	  "e804000000 75fe 0f05 e801000000 c3 e801000000 cc c3 c3", START "tip=1016 tnt=TTTN pgd",
	  "@7 1000 1009 100f 1015 1016 100e 1005 1005 1007", false },
	{ "a software interrupt, which reads like one before its instruction", "90 cc 90 0f05",
	  START "fup=1001 pgd pge=1002 pgd", "@7 1000 [interrupt] 1002 1003", false },
	{ "FRED's returns", "f20f01ca 90 f30f01ca 90 0f05", START "tip=1005 tip=100a pgd",
	  "@7 1000 1005 100a", false },
	{ "a stop and a start in a call, as at a PMI", ONE_CALL,
	  START "fup=1007 pgd pad pad tsc=120 tma=30,0 cbr=10 mode=64 pge=1008 tnt=T pgd",
	  "@7 1000 [interrupt] 1008 1005", false },
	{ "a sleep that stops the clocks", "f4 90 0f05",
	  START "mtc=26 tsc=9000 tma=2250,0 cbr=8 fup=1001 tip=1002 mtc=203 pgd", "@7 1000 [interrupt] 1002",
	  false },
	{ "a PSB+ with an address just before tracing starts (BDM70)", NOPS,
	  "psb tsc=100 mode=64 fup=1002 psbend pge=1002 pgd", "@7 1002 1003 1004", false },
	{ "a direct jump out of a filtered range", "90 eb10", START "pgd=1013 pge=1000 fup=1001 pgd",
	  "@7 1000 1001 1000 [interrupt]", false },
	{ "a stream that starts in mid-packet", NOPS, "raw=34127f0282 " START "pgd",
	  "@7 1000 1001 1002 1003 1004", false },
	{ "a stream that ends in mid-packet", LOOPS, START "tnt=TN raw=4d05", "@7 1000 1001 1000 1001",
	  false },
	{ "a PSB without its end", LOOPS, "psb tsc=100 mode=64 fup=1000 tnt=N pgd=9000", "@7 1000 1001 1003",
	  false },
	{ "bytes that are no packet", LOOPS,
	  START "tnt=N raw=02ff tip=1005 psb tsc=200 mode=64 fup=1005 psbend tnt=N pgd",
	  "@7 1000 1001 [damaged] 1005 1006 1008", true },
	{ "an overflow", LOOPS, START "tnt=T ovf tsc=300 fup=1005 tnt=N pgd",
	  "@7 1000 1001 [overflow] 1005 1006 1008", true },
	{ "an overflow that ends with tracing off", LOOPS, START "tnt=T ovf pge=1008 pgd",
	  "@7 1000 1001 [overflow] 1008", true },
	{ "an overflow that ends a PSB+", LOOPS, "psb tsc=100 mode=64 ovf fup=1008 pgd", "@7 [overflow] 1008",
	  true },
	{ "an overflow inside a CYC (SKD007)", LOOPS, START "tnt=T raw=0702f3 fup=1008 pgd",
	  "@7 1000 1001 [overflow] 1008", true },
	{ "an overflow without its FUP (SKD010)", LOOPS, START "tnt=T ovf tnt=N tip=1008 pgd",
	  "@7 1000 1001 [overflow] 1008", true },
	{ "a transaction that commits", NOPS, START "tsx=begin fup=1001 tsx=commit fup=1003 pgd",
	  "@7 1000 [tsx begin] 1001 1002 [tsx commit] 1003 1004", true },
	{ "a transaction that aborts", NOPS, START "tsx=begin fup=1001 tsx=abort fup=1002 tip=1004 pgd",
	  "@7 1000 [tsx begin] 1001 [tsx abort] 1004", true },
	{ "PTWRITE with and without an address", "f3480faee0 90 f3480faee0 0f05",
	  START "ptw+=1122334455667788 fup=1000 ptw=2a pgd",
	  "@7 1000 [ptwrite 1122334455667788] 1005 1006 [ptwrite 2a] 100b", true },
	{ "power events", NOPS, START "mwait pwre exstop+ fup=1002 pwrx pgd",
	  "@7 1000 1001 [power] [power] 1002 1003 1004", true },
	{ "event trace", NOPS, START "raw=0213810e fup=1001 tip=1003 raw=02138200 fup=1004 pgd",
	  "@7 1000 [interrupt] 1003 1004", true },
	/* In 64-bit mode, 40 is a prefix. */
	{ "32-bit code", "40 40 ffe0 4090 0f05", "psb tsc=100 mode=32 psbend pge=1000 mode=64 tip=1004 pgd",
	  "@7 1000 1001 1002 1004 1006", true },
	{ "a guest", "90 0f01c3 90 0f05",
	  START "vmcs pip=guest tip=1000 tsc=999999999999 tnt=TT psb tsc=999999999999 pip=guest mode=64 "
		"fup=1000 psbend tnt=N fup=1001 "
		"pip=host tip=1004 pgd",
	  "@7 1000 1001 [guest] 1004 1005", false },
	{ "a VM entry that looks like an interrupt (SKD022)", "90 0f01c3", START "fup=1001 pgd",
	  "@7 1000 1001", true },
	{ "missing code, up to the next known address", LOOPS,
	  START "tnt=N tip=9000 tnt=TT tip=9100 tip=1008 pgd", "@7 1000 1001 1003 [missing code] 1008",
	  false },
	{ "a return to a call that a gap has hidden", "ffe0 c3 0f05",
	  START "tip=9000 tip=1002 tnt=T tip=1003 pgd", "@7 1000 [missing code] 1002 [missing code] 1003",
	  false },
	{ "a fault on an address without code loses nothing", "ffd0", START "tip=0 fup=0 pgd",
	  "@7 1000 [interrupt]", false },
	{ "wrong code", LOOPS, START "tip=1008 pgd", "@7 [mismatch] 1008", true },
	{ "an endless loop in wrong code", "90 ebfd 0f05", START "tnt=T tip=1003 pgd", "@7 [mismatch] 1003",
	  true },
};

static void example_decodes_as_read_by_eye(void **state)
{
	const struct example *example = *state;
	g_autoptr(Scene) scene = scene_with_code(example->code);

	scene_emit(scene, "%s", example->packets);
	scene_expect(scene, example->expected);
	assert_int_equal(scene->statistics.libipt_segments > 0, example->needs_libipt);
}

/* libipt 2.0.5 knows neither Raptor Lake nor that it sends a PGD after an overflow (APL11). */
static void errata_apply_to_models_newer_than_libipt(void **)
{
	g_autoptr(Scene) scene = scene_with_code(NOPS);

	scene->manifest->cpu_model = 0xb7;
	assert_true(cpu_habits_of(scene->manifest).errata.apl11);
	scene_emit(scene, START "ovf pgd pge=1004 pgd");
	scene_expect(scene, "@7 [overflow] 1004");
}

static void errata_include_all_that_libipt_knows(void **)
{
	int known = 0;

	for (int model = 0; model <= UINT8_MAX; model++) {
		struct pt_errata theirs,
			ours = cpu_habits_of(&(Manifest){ .cpu_family = 6, .cpu_model = model }).errata;

		if (pt_cpu_errata(&theirs, &(struct pt_cpu){ pcv_intel, 6, model, 0 }) < 0)
			continue;
		assert_int_equal(load_le32(&theirs) & ~load_le32(&ours), 0);
		known++;
	}
	assert_true(known > 20);
}

static void a_tip_that_may_be_deferred_is_no_place_to_resume(void **)
{
	/* Goldmont, Alder Lake N, Lakefield, and one that is yet to come. */
	static const uint8_t models[] = { 0x5c, 0xbe, 0x8a, 0xfe };

	for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
		g_autoptr(Scene) scene = scene_with_code(LOOPS);

		scene->manifest->cpu_model = models[i];
		scene_emit(scene, START "tnt=N tip=9000 tnt=TTTTTT tip=1005 tnt=T fup=1005 pgd");
		scene_expect(scene, "@7 1000 1001 1003 [missing code] [interrupt]");
	}
}

static void skipped_bytes_are_reported(void **)
{
	g_autoptr(Scene) scene = scene_with_code(NOPS);

	scene_emit(scene, "raw=0102030405 " START "fup=1001 pgd");
	scene_expect(scene, "@7 1000 [interrupt]");
	assert_int_equal(scene->statistics.skipped_bytes, 5);
}

static void a_loss_is_told_apart_from_an_overflow(void **)
{
	g_autoptr(Scene) scene = scene_with_code(LOOPS);

	scene_emit(scene, START "tnt=T");
	cutter_lose(draft_cutter(scene->draft, 0), GAP_LOST, 150);
	scene_emit(scene, "tnt=TT psb tsc=900 mode=64 fup=1008 psbend pgd");
	scene_expect(scene, "@7 1000 1001 [lost] [lost] 1008");
}

static uint64_t gaps_between(Workers *workers, uint64_t from_tsc, uint64_t to_tsc)
{
	struct selection selection = { .from_tsc = from_tsc, .to_tsc = to_tsc };
	g_autoptr(GArray) activities = activity_measure(workers, &selection);
	struct coverage coverage = coverage_measure(workers, &selection);
	uint64_t gaps = g_array_index(coverage.lanes, struct lane_coverage, 0).gaps[GAP_LOST];

	coverage_clear(&coverage);
	assert_int_equal(g_array_index(activities, struct activity, 0).gaps, gaps);
	return gaps;
}

static void a_loss_that_cuts_a_run_short_is_one_gap(void **)
{
	g_autoptr(Scene) scene = scene_with_code(LOOPS);

	scene_emit(scene, START "tnt=T");
	cutter_lose(draft_cutter(scene->draft, 0), GAP_LOST, 150);
	scene_emit(scene, "psb tsc=900 mode=64 fup=1008 psbend pgd");

	g_autoptr(Workers) workers = workers_new(scene_open(scene), 1, NULL);

	assert_int_equal(gaps_between(workers, 101, 1000), 1);
	assert_int_equal(gaps_between(workers, 101, 149), 1);
	assert_int_equal(gaps_between(workers, 101, 150), 1);
	assert_int_equal(gaps_between(workers, 151, 1000), 1);
}

static void a_flush_continues_without_a_psb_and_shows_its_pause(void **)
{
	g_autoptr(Scene) scene = scene_with_code(ONE_CALL);

	scene_emit(scene, START "fup=1007 pgd");
	cutter_flush(draft_cutter(scene->draft, 0), 200);
	cutter_pause(draft_cutter(scene->draft, 0), GAP_NOT_TRACED, 300);
	scene_emit(scene, "tsc=310 pge=1007 tnt=T pgd");
	scene_expect(scene, "@7 1000 [interrupt] [not traced] 1007 1008 1005");
}

int main(void)
{
	static const struct CMUnitTest others[] = {
		cmocka_unit_test(errata_apply_to_models_newer_than_libipt),
		cmocka_unit_test(errata_include_all_that_libipt_knows),
		cmocka_unit_test(a_tip_that_may_be_deferred_is_no_place_to_resume),
		cmocka_unit_test(skipped_bytes_are_reported),
		cmocka_unit_test(a_loss_is_told_apart_from_an_overflow),
		cmocka_unit_test(a_loss_that_cuts_a_run_short_is_one_gap),
		cmocka_unit_test(a_flush_continues_without_a_psb_and_shows_its_pause),
	};
	struct CMUnitTest tests[G_N_ELEMENTS(examples) + G_N_ELEMENTS(others)];

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
		tests[i] = (struct CMUnitTest){ examples[i].name, example_decodes_as_read_by_eye,
						.initial_state = (void *)&examples[i] };
	memcpy(tests + G_N_ELEMENTS(examples), others, sizeof(others));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
