/* The lexer on random packets from libipt's encoder, whose lists are known from how they were made. */
#include <intel-pt.h>

#include "decoder/flow/lexer.h"
#include "tests/unit/support/scene.h"

#define SEEDS 4000
#define ROOM (LEXER_MAX_BYTES + LEXER_SLACK)
#define PACKET_MAX_BYTES 16
#define TOP_BITS (1ULL << 63 | 1ULL << 47)

struct lists {
	struct lexemes lexemes;
	uint64_t tokens[ROOM];
	uint16_t token_offsets[ROOM], tip_tokens[ROOM], timings[ROOM], timing_tokens[ROOM];
	uint8_t mtcs[ROOM];
};

static struct lists *lists_new(const uint8_t *bytes)
{
	struct lists *lists = g_new(struct lists, 1);

	lists->lexemes = (struct lexemes){ .bytes = bytes,
					   .tokens = lists->tokens,
					   .token_offsets = lists->token_offsets,
					   .tip_tokens = lists->tip_tokens,
					   .timings = lists->timings,
					   .timing_tokens = lists->timing_tokens,
					   .mtcs = lists->mtcs };
	return lists;
}

static uint64_t random_bits(GRand *random, int count)
{
	return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (64 - count);
}

static struct pt_packet tip(enum pt_ip_compression compression, uint64_t ip, bool to_kernel)
{
	return (struct pt_packet){ ppt_tip, .payload.ip = { compression,
							    to_kernel ? ip | TOP_BITS : ip & ~TOP_BITS } };
}

/* `kinds` limits the choice, so that some runs are nothing but short packets. */
static struct pt_packet common_packet(GRand *random, int kinds, bool in_kernel)
{
	static const enum pt_ip_compression compressions[] = { pt_ipc_update_16, pt_ipc_update_32,
							       pt_ipc_sext_48, pt_ipc_update_48,
							       pt_ipc_full };
	int bits = g_rand_int_range(random, 1, 7);

	switch (g_rand_int_range(random, 0, kinds)) {
	case 0:
		return (struct pt_packet){ ppt_tnt_8, .payload.tnt = { bits, random_bits(random, bits) } };
	case 1:
		return (struct pt_packet){ ppt_mtc, .payload.mtc.ctc = random_bits(random, 8) };
	case 2:
		return (struct pt_packet){ .type = ppt_pad };
	case 3:
		return tip(compressions[bits % G_N_ELEMENTS(compressions)], random_bits(random, 64),
			   in_kernel);
	case 4:
		return (struct pt_packet){ ppt_pip, .payload.pip.cr3 = random_bits(random, 40) << 12 };
	default:
		/* Odd, since the byte for 30 could make an OVF of the end of the CYC before it. */
		return (struct pt_packet){ ppt_cyc,
					   .payload.cyc.value =
						   random_bits(random, g_rand_int_range(random, 1, 16)) | 1 };
	}
}

static struct pt_packet rare_packet(GRand *random, bool in_kernel)
{
	const struct pt_packet packets[] = {
		tip(pt_ipc_sext_48, random_bits(random, 64), !in_kernel),
		tip(pt_ipc_full, random_bits(random, 64), !in_kernel),
		tip(pt_ipc_suppressed, 0, in_kernel),
		{ ppt_fup, .payload.ip = { pt_ipc_update_32, random_bits(random, 32) } },
		{ ppt_tip_pgd, .payload.ip = { pt_ipc_update_16, random_bits(random, 16) } },
		{ ppt_tnt_64, .payload.tnt = { 40, random_bits(random, 40) } },
		{ ppt_cyc, .payload.cyc.value = TIMING_IS_MTC << random_bits(random, 4) },
		{ ppt_pip, .payload.pip = { 0x1000, .nr = 1 } },
		{ ppt_tsc, .payload.tsc.tsc = random_bits(random, 56) },
		{ .type = ppt_ovf },
		{ .type = ppt_psb },
	};

	return packets[g_rand_int_range(random, 0, G_N_ELEMENTS(packets))];
}

/* Returns its size. */
static size_t encode(struct pt_packet packet, void *out)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = out,
				    .end = (uint8_t *)out + PACKET_MAX_BYTES };
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	int size = pt_enc_next(encoder, &packet);

	pt_free_encoder(encoder);
	assert_true(size > 0);
	return size;
}

static void list_packet(struct lexemes *out, const struct pt_packet *packet, size_t offset)
{
	if (packet->type == ppt_tip)
		out->tip_tokens[out->tip_count++] = out->token_count;
	if (packet->type == ppt_tip || packet->type == ppt_tnt_8) {
		const struct pt_packet_tnt *tnt = &packet->payload.tnt;

		out->token_offsets[out->token_count] = offset;
		out->tokens[out->token_count++] =
			path_key(NODE_NONE,
				 packet->type == ppt_tip ? PATH_TO_TIP : 1U << tnt->bit_size | tnt->payload);
	}
	if (packet->type == ppt_mtc)
		out->mtcs[out->mtc_count++] = packet->payload.mtc.ctc;
	if (packet->type == ppt_mtc || packet->type == ppt_cyc) {
		out->timing_tokens[out->timing_count] = out->token_count;
		out->timings[out->timing_count++] =
			packet->type == ppt_mtc ? TIMING_IS_MTC : packet->payload.cyc.value;
	}
}

static void assert_same_lists(const struct lexemes *a, const struct lexemes *b)
{
	assert_int_equal(a->token_count, b->token_count);
	assert_int_equal(a->tip_count, b->tip_count);
	assert_int_equal(a->timing_count, b->timing_count);
	assert_int_equal(a->mtc_count, b->mtc_count);
	assert_memory_equal(a->tokens, b->tokens, a->token_count * sizeof(*a->tokens));
	assert_memory_equal(a->token_offsets, b->token_offsets, a->token_count * sizeof(*a->token_offsets));
	assert_memory_equal(a->tip_tokens, b->tip_tokens, a->tip_count * sizeof(*a->tip_tokens));
	assert_memory_equal(a->timing_tokens, b->timing_tokens, a->timing_count * sizeof(*a->timing_tokens));
	assert_memory_equal(a->mtcs, b->mtcs, a->mtc_count);
	for (size_t i = 0; i < a->timing_count; i++)
		assert_int_equal(MIN(a->timings[i], TIMING_IS_MTC), MIN(b->timings[i], TIMING_IS_MTC));
}

/* The run ends at a rare packet, or at one that reaches past the limit. It is lexed in two parts. */
static void check_run(uint32_t seed, bool ends_at_limit)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree uint8_t *bytes = g_malloc0(ROOM);
	g_autofree struct lists *expected = lists_new(bytes), *actual = lists_new(bytes);
	int kinds = g_rand_int_range(random, 1, 9);
	bool in_kernel = g_rand_boolean(random);
	size_t limit = random_bits(random, g_rand_int_range(random, 1, 13)), end = 0;

	for (;;) {
		struct pt_packet packet = common_packet(random, kinds, in_kernel);
		size_t size = encode(packet, bytes + end);

		if (end + size > limit)
			break;
		list_packet(&expected->lexemes, &packet, end);
		end += size;
	}
	if (!ends_at_limit) {
		encode(rare_packet(random, in_kernel), bytes + end);
		limit = LEXER_MAX_BYTES;
	}

	size_t middle = lexer_run(&actual->lexemes, 0, end / 2, in_kernel);

	assert_int_equal(lexer_run(&actual->lexemes, middle, limit, in_kernel), end);
	assert_same_lists(&actual->lexemes, &expected->lexemes);
}

static void need_lexer(void)
{
	if (!lexer_is_supported()) {
		print_message("this CPU lacks AVX2\n");
		skip();
	}
}

static void packets_are_listed_up_to_the_limit(void **)
{
	need_lexer();
	for (uint32_t seed = 0; seed < SEEDS; seed++)
		check_run(seed, true);
}

static void packets_are_listed_up_to_a_rare_one(void **)
{
	need_lexer();
	for (uint32_t seed = 0; seed < SEEDS; seed++)
		check_run(seed, false);
}

/* Erratum SKD007. */
static void a_cyc_that_ends_in_an_overflow_is_not_taken(void **)
{
	static const uint8_t runs[][ROOM] = { { 0x06, 0x07, 0x02, 0xf3 }, { 0x06, 0x07, 0x01, 0x02, 0xf3 } };

	need_lexer();
	for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
		g_autofree struct lists *lists = lists_new(runs[i]);

		assert_int_equal(lexer_run(&lists->lexemes, 0, LEXER_MAX_BYTES, false), 1);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_are_listed_up_to_the_limit),
		cmocka_unit_test(packets_are_listed_up_to_a_rare_one),
		cmocka_unit_test(a_cyc_that_ends_in_an_overflow_is_not_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
