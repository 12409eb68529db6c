#include "decoder/flow/lexer.h"

#include "bundle/packet.h"
#include "decoder/flow/path.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_CODE __attribute__((target("avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))
#define OPCODE_TIP_48 0x6d /* sign-extended */
#define OPCODE_TIP_64 0xcd
#define WINDOW_BYTES 64
#define WINDOW_BITS 6
#define HALF (WINDOW_BYTES / 2)
#define ANY UINT64_MAX
/* Where a packet leads that the lexer does not take: out of the window, and further than any other. */
#define REFUSED 127

/* A packet's shape is its size, which is 0 if the lexer does not take it, and these. */
#define SHAPE_SIZE 0x0f
#define SHAPE_TNT 0x10
#define SHAPE_TIP 0x20
#define SHAPE_TIMING 0x40

/* The packets that start in 64 bytes, in order. Past the last, the shapes are 0. */
struct window {
	__m512i starts, shapes;
};

bool lexer_is_supported(void)
{
	return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi");
}

static inline VECTOR_CODE __m512i all(uint8_t value)
{
	return _mm512_set1_epi8((char)value);
}

static inline VECTOR_CODE __m512i counting_up(void)
{
	const uint64_t first = 0x0706050403020100, step = 0x0808080808080808;

	return _mm512_setr_epi64(first, first + step, first + 2 * step, first + 3 * step, first + 4 * step,
				 first + 5 * step, first + 6 * step, first + 7 * step);
}

/* Which of the packets in `among` have `value` in the bits of `mask`, `index` bytes in. */
static inline VECTOR_CODE __mmask64 match(__mmask64 among, const uint8_t *window, size_t index, uint8_t mask,
					  uint8_t value)
{
	return _mm512_mask_cmpeq_epi8_mask(among, _mm512_loadu_si512(window + index) & all(mask), all(value));
}

static inline VECTOR_CODE __mmask64 match_extended(__mmask64 among, const uint8_t *window, size_t index,
						   uint16_t opcode)
{
	return match(match(among, window, index, 0xff, opcode & 0xff), window, index + 1, 0xff, opcode >> 8);
}

/* As far as the first byte tells. */
static inline VECTOR_CODE __m512i plain_shapes(const uint8_t *window)
{
	/* Of the opcodes that end in the bits 01, by the rest. */
	static const uint8_t by_opcode[WINDOW_BYTES] = {
		[0x2d >> 2] = SHAPE_TIP | 3,	      [0x4d >> 2] = SHAPE_TIP | 5,
		[OPCODE_TIP_48 >> 2] = SHAPE_TIP | 7, [0x8d >> 2] = SHAPE_TIP | 7,
		[OPCODE_TIP_64 >> 2] = SHAPE_TIP | 9, [OPCODE_MTC >> 2] = SHAPE_TIMING | MTC_BYTES,
	};
	__m512i opcodes = _mm512_loadu_si512(window);
	__m512i shapes = _mm512_maskz_permutexvar_epi8(
		match(ANY, window, 0, 3, 1), _mm512_srli_epi16(opcodes, 2), _mm512_loadu_si512(by_opcode));
	__mmask64 tnt =
		_mm512_mask_cmpgt_epu8_mask(match(ANY, window, 0, 1, 0), opcodes, all(OPCODE_EXTENDED));

	shapes = _mm512_mask_mov_epi8(shapes, tnt, all(SHAPE_TNT | 1));
	shapes = _mm512_mask_mov_epi8(shapes, match(ANY, window, 0, 0xff, 0), all(1));
	return _mm512_mask_mov_epi8(shapes, match(ANY, window, 0, 7, 3), all(SHAPE_TIMING | 1));
}

/* A count that reaches TIMING_IS_MTC is rare, and so is one that ends in an OVF (erratum SKD007). */
static inline VECTOR_CODE __m512i with_long_cycs(__m512i shapes, const uint8_t *window)
{
	__mmask64 extended = match(ANY, window, 0, 7, 7), two = match(extended, window, 1, 1, 0);
	__mmask64 three = match(match(extended, window, 1, 1, 1), window, 2, 0xf1, 0);

	shapes = _mm512_mask_mov_epi8(shapes, two, all(SHAPE_TIMING | 2));
	shapes = _mm512_mask_mov_epi8(shapes, three, all(SHAPE_TIMING | 3));
	shapes = _mm512_mask_mov_epi8(shapes, match_extended(two, window, 1, OPCODE_OVF), all(0));
	return _mm512_mask_mov_epi8(shapes, match_extended(three, window, 2, OPCODE_OVF), all(0));
}

/* For each byte, the shape of a packet that started there. `other_half` is a crossing address's top bit. */
static inline VECTOR_CODE __m512i packet_shapes(const uint8_t *window, uint8_t other_half)
{
	__m512i shapes = with_long_cycs(plain_shapes(window), window);
	__mmask64 host_pip = match(match_extended(ANY, window, 0, OPCODE_PIP), window, 2, PIP_NON_ROOT, 0);
	__mmask64 crosses_48 = match(match(ANY, window, 0, 0xff, OPCODE_TIP_48), window, 6, 0x80, other_half);
	__mmask64 crosses_64 = match(match(ANY, window, 0, 0xff, OPCODE_TIP_64), window, 8, 0x80, other_half);

	shapes = _mm512_mask_mov_epi8(shapes, host_pip, all(PIP_BYTES));
	return _mm512_maskz_mov_epi8(~(crosses_48 | crosses_64), shapes);
}

/* For each byte, where the packet after the one that started there would start. */
static inline VECTOR_CODE __m512i successors(__m512i sizes, size_t bytes_left)
{
	__m512i next = _mm512_add_epi8(counting_up(), sizes);
	uint64_t taken = _mm512_mask_cmple_epu8_mask(_mm512_test_epi8_mask(sizes, sizes), next,
						     all(MIN(bytes_left, REFUSED)));

	return _mm512_mask_mov_epi8(all(REFUSED), taken, next);
}

/*
 * Returns the starts of the window's packets, in order, and moves `*entry` to the next window. Each round
 * doubles the leap that `next` makes, and the packets with that bit in their ordinal take it.
 */
static inline VECTOR_CODE __m512i packet_starts(__m512i next, __m512i *entry)
{
	const __m512i outside = _mm512_add_epi8(counting_up(), all(WINDOW_BYTES));
	__m512i starts = *entry;

#pragma GCC unroll 6
	for (int bit = 0; bit < WINDOW_BITS; bit++) {
		starts = _mm512_mask2_permutex2var_epi8(
			next, starts, _mm512_test_epi8_mask(counting_up(), all(1 << bit)), outside);
		next = _mm512_permutex2var_epi8(next, next, outside);
	}
	*entry = _mm512_sub_epi8(_mm512_permutexvar_epi8(*entry, next), all(WINDOW_BYTES));
	return starts;
}

static inline VECTOR_CODE __m512i all_words(size_t value)
{
	return _mm512_set1_epi16((short)value);
}

/* Widens the first half of the bytes. */
static inline VECTOR_CODE __m512i words_of(__m512i bytes)
{
	return _mm512_cvtepu8_epi16(_mm512_castsi512_si256(bytes));
}

static inline VECTOR_CODE __m512i second_half(__m512i bytes)
{
	return _mm512_alignr_epi64(bytes, bytes, HALF / sizeof(uint64_t));
}

/* Of the first half of the timings that start at `starts`. */
static inline VECTOR_CODE __m512i timing_values(const uint8_t *window, __m512i starts)
{
	__m512i first = words_of(_mm512_permutexvar_epi8(starts, _mm512_loadu_si512(window)));
	__m512i second = words_of(_mm512_permutexvar_epi8(starts, _mm512_loadu_si512(window + 1)));
	__m512i third = words_of(_mm512_permutexvar_epi8(starts, _mm512_loadu_si512(window + 2)));
	__m512i rest = _mm512_slli_epi16(second & all_words(0xfe), 4) |
		       _mm512_maskz_slli_epi16(_mm512_test_epi16_mask(second, all_words(1)), third, 11);
	__m512i cycles = _mm512_srli_epi16(first, 3) |
			 _mm512_maskz_mov_epi16(_mm512_test_epi16_mask(first, all_words(4)), rest);

	return _mm512_mask_mov_epi16(cycles, _mm512_cmpeq_epi16_mask(first, all_words(OPCODE_MTC)),
				     second | all_words(TIMING_IS_MTC));
}

/* The bits of `tokens` and `timings` are by packet. */
static inline VECTOR_CODE void put_timings(struct lexemes *out, const uint8_t *window, __m512i starts,
					   uint64_t tokens, uint64_t timings)
{
	__m512i ranks = _mm512_maskz_compress_epi8(_pext_u64(timings, tokens | timings), counting_up());
	__m512i tokens_before = _mm512_sub_epi8(ranks, counting_up());
	size_t at = out->timing_count;

	out->timing_count += __builtin_popcountll(timings);
	starts = _mm512_maskz_compress_epi8(timings, starts);
	do {
		_mm512_storeu_si512(out->timings + at, timing_values(window, starts));
		_mm512_storeu_si512(out->timing_tokens + at,
				    _mm512_add_epi16(words_of(tokens_before), all_words(out->token_count)));
		starts = second_half(starts);
		tokens_before = second_half(tokens_before);
	} while (G_UNLIKELY((at += HALF) < out->timing_count));
}

/* `shapes` is by packet. The tokens' codes go to `codes`. */
static inline VECTOR_CODE void put_packets(struct lexemes *out, size_t offset, __m512i starts, __m512i shapes,
					   uint8_t *codes)
{
	uint64_t tokens = _mm512_test_epi8_mask(shapes, all(SHAPE_TNT | SHAPE_TIP)),
		 tips = _mm512_test_epi8_mask(shapes, all(SHAPE_TIP));
	__m512i opcodes = _mm512_permutexvar_epi8(starts, _mm512_loadu_si512(out->bytes + offset));
	__m512i bits = _mm512_srli_epi16(opcodes, 1) & all(PATH_CODE_MASK);
	__m512i token_starts = _mm512_maskz_compress_epi8(tokens, starts);
	__m512i tip_tokens = _mm512_maskz_compress_epi8(_pext_u64(tips, tokens), counting_up());
	uint16_t *offsets = out->token_offsets + out->token_count;

	put_timings(out, out->bytes + offset, starts, tokens,
		    _mm512_test_epi8_mask(shapes, all(SHAPE_TIMING)));
	_mm512_storeu_si512(codes, _mm512_maskz_compress_epi8(
					   tokens, _mm512_mask_mov_epi8(bits, tips, all(PATH_TO_TIP))));
	_mm512_storeu_si512(offsets, _mm512_add_epi16(words_of(token_starts), all_words(offset)));
	_mm512_storeu_si512(offsets + HALF,
			    _mm512_add_epi16(words_of(second_half(token_starts)), all_words(offset)));
	_mm512_storeu_si512(out->tip_tokens + out->tip_count,
			    _mm512_add_epi16(words_of(tip_tokens), all_words(out->token_count)));
	out->token_count += __builtin_popcountll(tokens);
	out->tip_count += __builtin_popcountll(tips);
}

static inline VECTOR_CODE void put_tokens(uint64_t *tokens, const uint8_t *codes, size_t count)
{
	for (size_t i = 0; i < count; i += sizeof(__m512i) / sizeof(*tokens))
		_mm512_storeu_si512(
			tokens + i,
			_mm512_slli_epi64(_mm512_cvtepu8_epi64(_mm_loadu_si64(codes + i)), PATH_KEY_TURN));
}

/* Fills in windows up to the first packet that is not taken, and returns where that starts. */
static G_GNUC_NO_INLINE VECTOR_CODE size_t find_packets(const uint8_t *bytes, size_t size, uint8_t other_half,
							struct window *window)
{
	__m512i entry = all(0);

	for (size_t offset = 0;; offset += WINDOW_BYTES) {
		__m512i shapes = packet_shapes(bytes + offset, other_half);
		__m512i next = successors(shapes & all(SHAPE_SIZE), size - offset);
		__m512i starts = packet_starts(next, &entry);
		__mmask64 inside = _mm512_cmplt_epu8_mask(starts, all(WINDOW_BYTES));
		__mmask64 refused = _mm512_mask_cmpeq_epi8_mask(inside, _mm512_permutexvar_epi8(starts, next),
								all(REFUSED));

		*window++ =
			(struct window){ starts, _mm512_maskz_permutexvar_epi8(_kandn_mask64(refused, inside),
									       starts, shapes) };
		if (refused)
			return offset +
			       (uint8_t)_mm512_cvtsi512_si32(_mm512_maskz_compress_epi8(refused, starts));
	}
}

/* In several short loops, since the CPU cannot overlap the turns of one long one. */
VECTOR_CODE size_t lexer_run(struct lexemes *lexemes, size_t offset, size_t limit, bool in_kernel)
{
	struct lexemes out = *lexemes;
	struct window windows[LEXER_MAX_BYTES / WINDOW_BYTES + 1];
	uint8_t codes[LEXER_MAX_BYTES + LEXER_SLACK];
	size_t end = offset + find_packets(out.bytes + offset, limit - offset, in_kernel ? 0 : 0x80, windows);

	for (const struct window *window = windows; offset < end; offset += WINDOW_BYTES, window++)
		put_packets(&out, offset, window->starts, window->shapes,
			    codes + (out.token_count - lexemes->token_count));
	put_tokens(out.tokens + lexemes->token_count, codes, out.token_count - lexemes->token_count);
	*lexemes = out;
	return end;
}

#else

bool lexer_is_supported(void)
{
	return false;
}

size_t lexer_run(struct lexemes *, size_t offset, [[maybe_unused]] size_t limit,
		 [[maybe_unused]] bool in_kernel)
{
	return offset;
}

#endif
