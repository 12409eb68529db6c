#include "decoder/flow/lexer.h"

#include "bundle/packet.h"
#include "decoder/flow/path.h"

#ifdef __x86_64__
#include <immintrin.h>

#define IN_LOOP static inline __attribute__((always_inline)) LEXER_CPU
#define OPCODE_TIP_48 0x6d /* sign-extended */
#define OPCODE_TIP_64 0xcd
#define WINDOW_BYTES 32
/* A shuffle works on each half of a window by itself. */
#define LANE_BYTES 16
#define LANE_BITS 4
/* Added to a position in a lane. A shuffle ignores it, but gives 0 once the position is past the lane. */
#define LANE_BIAS 0x70
#define GROUP_BYTES 8

typedef uint8_t octets __attribute__((vector_size(WINDOW_BYTES), aligned(1), may_alias));

/* A bit for each byte of a window. */
union mask {
	uint32_t bits;
	uint8_t groups[WINDOW_BYTES / GROUP_BYTES];
};

/* Where the packets of each list start. */
struct window {
	union mask tokens, tips, timings, mtcs;
};

/* By the bits of a group of bytes: where each lies; and for each byte how many lie before it, and in all. */
static uint8_t picks[1 << GROUP_BYTES][GROUP_BYTES], ranks[1 << GROUP_BYTES][GROUP_BYTES];
static uint16_t counts[1 << GROUP_BYTES][GROUP_BYTES];

static __attribute__((constructor)) void fill_tables(void)
{
	for (unsigned int bits = 0; bits < G_N_ELEMENTS(picks); bits++)
		for (unsigned int i = 0, rank = 0; i < GROUP_BYTES; rank += bits >> i++ & 1) {
			picks[bits][rank] = i;
			ranks[bits][i] = rank;
			counts[bits][i] = __builtin_popcount(bits);
		}
}

bool lexer_is_supported(void)
{
	return __builtin_cpu_supports("x86-64-v3");
}

IN_LOOP octets octets_at(const uint8_t *bytes)
{
	return *(const octets *)bytes;
}

IN_LOOP octets counting_up(void)
{
	const uint64_t first = 0x0706050403020100, step = 0x0808080808080808;

	return (octets)_mm256_setr_epi64x(first, first + step, first + 2 * step, first + 3 * step);
}

IN_LOOP octets in_both_lanes(const uint8_t table[static LANE_BYTES])
{
	return (octets)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
}

IN_LOOP octets shuffle(octets table, octets indices)
{
	return (octets)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

IN_LOOP uint32_t top_bits(octets bytes)
{
	return _mm256_movemask_epi8((__m256i)bytes);
}

#define WHERE(condition) ((octets)(condition))

IN_LOOP octets starts_overflow(const uint8_t *window)
{
	return WHERE(octets_at(window) == OPCODE_EXTENDED) & WHERE(octets_at(window + 1) == OPCODE_OVF >> 8);
}

/* For each byte, what a packet that started there would be. */
struct shapes {
	octets sizes;
	uint32_t tokens, tips, timings, mtcs, refused;
};

IN_LOOP struct shapes packet_shapes(const uint8_t *window, uint8_t other_half)
{
	static const uint8_t tip_sizes[LANE_BYTES] = { [2] = 3, [4] = 5, [6] = 7, [8] = 7, [12] = 9 };
	octets first = octets_at(window), second = octets_at(window + 1), third = octets_at(window + 2);
	octets tip_size = WHERE((first & 15) == OPCODE_TIP) & shuffle(in_both_lanes(tip_sizes), first >> 4);
	octets extended = WHERE(first == OPCODE_EXTENDED), mtc = WHERE(first == OPCODE_MTC);
	octets even = WHERE((first & 1) == 0) & ~extended;
	octets host_pip = extended & WHERE(second == OPCODE_PIP >> 8) & WHERE((third & PIP_NON_ROOT) == 0);
	octets cyc = WHERE((first & 3) == 3), long_cyc = WHERE((first & 7) == 7);
	octets longer_cyc = long_cyc & WHERE((second & 1) == 1);
	/* A count that reaches TIMING_IS_MTC is rare, and so is one that ends in an OVF (erratum SKD007). */
	octets rare_cyc = (longer_cyc & (WHERE((third & 0xf1) != 0) | starts_overflow(window + 2))) |
			  (long_cyc & starts_overflow(window + 1));
	/* Only the top bits count. */
	octets crosses = (WHERE(first == OPCODE_TIP_48) & ~(octets_at(window + 6) ^ other_half)) |
			 (WHERE(first == OPCODE_TIP_64) & ~(octets_at(window + 8) ^ other_half));
	/* Where a condition holds, it is -1. */
	octets sizes =
		(tip_size | (host_pip & PIP_BYTES)) - (even | cyc | mtc) - (long_cyc | mtc) - longer_cyc;
	uint32_t tips = ~top_bits(WHERE(tip_size == 0));

	return (struct shapes){ .sizes = sizes,
				.tokens = top_bits(even & WHERE(first != 0)) | tips,
				.tips = tips,
				.timings = top_bits(cyc | mtc),
				.mtcs = top_bits(mtc),
				.refused = top_bits(WHERE(sizes == 0) | rare_cyc | crosses) };
}

/*
 * Returns the starts of the window's packets, and moves `*entry` to the next window. The chain from each byte
 * is followed to the end of its lane, in leaps that double; then the true one is picked.
 */
IN_LOOP uint32_t packet_starts(octets sizes, size_t *entry)
{
	static const uint8_t bits[LANE_BYTES + GROUP_BYTES] = { [GROUP_BYTES] = 1, 2, 4, 8, 16, 32, 64, 128 };
	octets next = (counting_up() & (LANE_BYTES - 1)) + LANE_BIAS + sizes;
	octets low = in_both_lanes(bits + GROUP_BYTES), high = in_both_lanes(bits);

#pragma GCC unroll 4
	for (int i = 0; i < LANE_BITS; i++) {
		low |= shuffle(low, next);
		high |= shuffle(high, next);
		next = (octets)_mm256_max_epu8((__m256i)next, (__m256i)shuffle(next, next));
	}
	next &= LANE_BYTES - 1;

	size_t first = *entry, second = LANE_BYTES + next[first];

	*entry = next[second];
	return low[first] | high[first] << 8 | low[second] << 16 | (uint32_t)high[second] << 24;
}

/* Fills in windows up to the first packet that is not taken, and returns where that starts. */
static G_GNUC_NO_INLINE LEXER_CPU size_t find_packets(const uint8_t *bytes, size_t size, uint8_t other_half,
						      struct window *window)
{
	for (size_t offset = 0, entry = 0;; offset += WINDOW_BYTES) {
		struct shapes shapes = packet_shapes(bytes + offset, other_half);
		uint32_t starts = packet_starts(shapes.sizes, &entry);

		if (G_UNLIKELY(offset + WINDOW_BYTES + LANE_BYTES > size))
			shapes.refused |= top_bits((uint8_t)(size - offset) - counting_up() - shapes.sizes);

		uint32_t refused = starts & shapes.refused;

		starts &= ~refused & (refused - 1);
		*window++ = (struct window){ { starts & shapes.tokens },
					     { starts & shapes.tips },
					     { starts & shapes.timings },
					     { starts & shapes.mtcs } };
		if (refused)
			return offset + __builtin_ctz(refused);
	}
}

IN_LOOP __m128i group_of(octets bytes, size_t index)
{
	__m128i lane = index < 2 ? _mm256_castsi256_si128((__m256i)bytes)
				 : _mm256_extracti128_si256((__m256i)bytes, 1);

	return index % 2 ? _mm_unpackhi_epi64(lane, lane) : lane;
}

/* The bytes of a group that `bits` names, moved to the front. */
IN_LOOP __m128i pick(__m128i group, size_t bits)
{
	return _mm_shuffle_epi8(group, _mm_loadu_si64(picks[bits]));
}

IN_LOOP void put_sums(uint16_t *out, __m128i group, __m128i base)
{
	_mm_storeu_si128((void *)out, _mm_add_epi16(_mm_cvtepu8_epi16(group), base));
}

/* The tokens' codes go to `codes`. Each tip and timing gets its token too, but put_timings() counts the
 * latter. */
static G_GNUC_NO_INLINE LEXER_CPU void put_tokens(struct lexemes *lexemes, size_t offset, size_t end,
						  const struct window *window, uint8_t *codes)
{
	uint16_t *offsets = lexemes->token_offsets + lexemes->token_count;
	uint16_t *tips = lexemes->tip_tokens + lexemes->tip_count;
	uint16_t *timings = lexemes->timing_tokens + lexemes->timing_count;
	__m128i base = _mm_set1_epi16((short)offset), before = _mm_set1_epi16((short)lexemes->token_count);
	size_t count = 0;

	for (const uint8_t *at = lexemes->bytes + offset, *last = lexemes->bytes + end; at < last;
	     at += WINDOW_BYTES, window++) {
		octets first = octets_at(at), tip = WHERE((first & 1) == 1);
		octets code = (~tip & first >> 1) | (tip & PATH_TO_TIP);

#pragma GCC unroll 4
		for (size_t i = 0; i < WINDOW_BYTES / GROUP_BYTES; i++) {
			size_t bits = window->tokens.groups[i], tip_bits = window->tips.groups[i],
			       timing_bits = window->timings.groups[i];
			__m128i rank = _mm_loadu_si64(ranks[bits]), places = _mm_loadu_si64(picks[bits]);

			_mm_storeu_si64(codes + count, _mm_shuffle_epi8(group_of(code, i), places));
			put_sums(offsets + count, places, base);
			put_sums(tips, pick(rank, tip_bits), before);
			put_sums(timings, pick(rank, timing_bits), before);
			count += __builtin_popcountll(bits);
			tips += __builtin_popcountll(tip_bits);
			timings += __builtin_popcountll(timing_bits);
			base = _mm_add_epi16(base, _mm_set1_epi16(GROUP_BYTES));
			before = _mm_add_epi16(before, _mm_loadu_si128((const void *)counts[bits]));
		}
	}
	lexemes->token_count += count;
	lexemes->tip_count = tips - lexemes->tip_tokens;
}

IN_LOOP uint8_t *put_mtcs(uint8_t *out, const uint8_t *at, const struct window *window)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < WINDOW_BYTES / GROUP_BYTES; i++) {
		size_t bits = window->mtcs.groups[i];

		_mm_storeu_si64(out, pick(_mm_loadu_si64(at + 1 + i * GROUP_BYTES), bits));
		out += __builtin_popcountll(bits);
	}
	return out;
}

IN_LOOP uint16_t *put_cycles(uint16_t *out, const uint8_t *at, const struct window *window)
{
	if (window->timings.bits == window->mtcs.bits) {
		_mm256_storeu_si256((void *)out, _mm256_set1_epi16((short)TIMING_IS_MTC));
		return out + __builtin_popcountll(window->mtcs.bits);
	}

	octets first = octets_at(at), more = octets_at(at + 1) & WHERE((first & 4) == 4);
	octets most = octets_at(at + 2) & WHERE((more & 1) == 1);
	octets low = first >> 3 | (more & 0xfe) << 4;
	octets high = (WHERE(first == OPCODE_MTC) & TIMING_IS_MTC >> 8) | more >> 4 | most << 3;

#pragma GCC unroll 4
	for (size_t i = 0; i < WINDOW_BYTES / GROUP_BYTES; i++) {
		size_t bits = window->timings.groups[i];

		_mm_storeu_si128((void *)out, _mm_unpacklo_epi8(pick(group_of(low, i), bits),
								pick(group_of(high, i), bits)));
		out += __builtin_popcountll(bits);
	}
	return out;
}

static G_GNUC_NO_INLINE LEXER_CPU void put_timings(struct lexemes *lexemes, size_t offset, size_t end,
						   const struct window *window)
{
	uint16_t *timings = lexemes->timings + lexemes->timing_count;
	uint8_t *mtcs = lexemes->mtcs + lexemes->mtc_count;

	for (const uint8_t *at = lexemes->bytes + offset, *last = lexemes->bytes + end; at < last;
	     at += WINDOW_BYTES, window++) {
		timings = put_cycles(timings, at, window);
		mtcs = put_mtcs(mtcs, at, window);
	}
	lexemes->timing_count = timings - lexemes->timings;
	lexemes->mtc_count = mtcs - lexemes->mtcs;
}

IN_LOOP void widen_codes(uint64_t *tokens, const uint8_t *codes, size_t count)
{
	for (size_t i = 0; i < count; i += sizeof(__m256i) / sizeof(*tokens))
		_mm256_storeu_si256(
			(void *)(tokens + i),
			_mm256_slli_epi64(_mm256_cvtepu8_epi64(_mm_loadu_si32(codes + i)), PATH_KEY_TURN));
}

/* In several short loops, since the CPU cannot overlap the turns of one long one. */
LEXER_CPU size_t lexer_run(struct lexemes *lexemes, size_t offset, size_t limit, bool in_kernel)
{
	struct window windows[LEXER_MAX_BYTES / WINDOW_BYTES + 2];
	uint8_t codes[LEXER_MAX_BYTES + LEXER_SLACK];
	size_t first = lexemes->token_count;
	size_t end =
		offset + find_packets(lexemes->bytes + offset, limit - offset, in_kernel ? 0 : 0x80, windows);

	put_tokens(lexemes, offset, end, windows, codes);
	put_timings(lexemes, offset, end, windows);
	widen_codes(lexemes->tokens + first, codes, lexemes->token_count - first);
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
