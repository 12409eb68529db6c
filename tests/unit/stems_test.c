/* An instruction that is looked up by its stem must read as Zydis reads it whole. */
#include <Zydis/Zydis.h>

#include "decoder/flow/stems.h"
#include "tests/unit/support/scene.h"

#define ROUNDS 40
#define STEMS_PER_ROUND 1000
#define TAILS_PER_STEM 8

static void assert_as_zydis(Stems *stems, const uint8_t bytes[static INSN_MAX_BYTES])
{
	struct bytes code = { bytes, INSN_MAX_BYTES };
	struct instruction insn = stems_decode(stems, code);
	ZydisDecodedInstruction expected;
	ZydisDecoder decoder;

	assert_int_equal(insn.kind, instruction_decode(code).kind);
	if (instruction_is_fred_return(code))
		return;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, code.size, &expected))) {
		assert_int_equal(insn.kind, NODE_INVALID);
		return;
	}
	assert_int_equal(insn.length, expected.length);
	assert_int_equal(instruction_displacement(insn, bytes + insn.length),
			 expected.raw.imm[0].is_relative ? expected.raw.imm[0].value.s : 0);
}

/* Prefixes and escapes are likely, so that long stems and all encodings come up. */
static void randomise(GRand *random, uint8_t *bytes, size_t from)
{
	static const uint8_t leads[] = { 0x0f, 0x0f, 0x0f, 0x38, 0x3a, 0x48, 0x62,
					 0x66, 0x67, 0x8f, 0xc4, 0xc5, 0xf2, 0xf3 };

	for (size_t i = from; i < INSN_MAX_BYTES; i++)
		bytes[i] = g_rand_boolean(random) ? leads[g_rand_int_range(random, 0, sizeof(leads))]
						  : g_rand_int(random);
}

static void check_stems(uint32_t seed, size_t count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Stems *stems = stems_new();
	uint8_t bytes[INSN_MAX_BYTES];

	for (size_t i = 0; i < count; i++) {
		randomise(random, bytes, 0);
		for (size_t kept = TAILS_PER_STEM; kept; kept--) {
			assert_as_zydis(stems, bytes);
			randomise(random, bytes, kept);
		}
	}
	stems_free(stems);
}

static void instructions_that_start_alike_keep_their_own_lengths(void **)
{
	for (uint32_t seed = 0; seed < ROUNDS; seed++)
		check_stems(seed, STEMS_PER_ROUND);
}

static void a_full_set_still_decodes(void **)
{
	check_stems(ROUNDS, (size_t)ROUNDS * STEMS_PER_ROUND);
}

static void a_known_stem_that_is_cut_short_is_invalid(void **)
{
	static const uint8_t call[INSN_MAX_BYTES] = { 0xe8, 1, 2, 3, 4 };
	Stems *stems = stems_new();

	assert_int_equal(stems_decode(stems, (struct bytes){ call, sizeof(call) }).kind, NODE_CALL);
	assert_int_equal(stems_decode(stems, (struct bytes){ call, 4 }).kind, NODE_INVALID);
	stems_free(stems);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_that_start_alike_keep_their_own_lengths),
		cmocka_unit_test(a_full_set_still_decodes),
		cmocka_unit_test(a_known_stem_that_is_cut_short_is_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
