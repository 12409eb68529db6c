/* The cutter, on made-up packets whose every byte is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "bundle/cutter.h"
#include "bundle/psb.h"
#include "recorder/pt_writer.h"

#define SEGMENT_BYTES 4000
#define NOW_TSC 1000000
#define USER_IP 0x401000

struct cut {
	Cutter *cutter;
	GArray *chunks;
	GByteArray *raw;
	uint64_t drop_from_tsc, drop_to_tsc;
};

static void chunk_keep(void *context, struct chunk *chunk, struct bytes raw)
{
	struct cut *cut = context;

	chunk->raw_bytes = raw.size;
	g_array_append_val(cut->chunks, *chunk);
	g_byte_array_append(cut->raw, raw.data, raw.size);
}

static enum gap_cause segment_judge(void *context, const struct psb_segment *segment)
{
	const struct cut *cut = context;

	return segment->start_tsc >= cut->drop_from_tsc && segment->end_tsc <= cut->drop_to_tsc ? GAP_RECORDER
												: GAP_NONE;
}

static int cut_begin(void **state)
{
	struct cut *cut = *state = g_new0(struct cut, 1);

	cut->cutter = cutter_new(&(struct cutter_options){
		.live = true, .emit = chunk_keep, .drop = segment_judge, .context = cut });
	cut->chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
	cut->raw = g_byte_array_new();
	return 0;
}

static int cut_end(void **state)
{
	struct cut *cut = *state;

	cutter_free(cut->cutter);
	g_array_unref(cut->chunks);
	g_byte_array_unref(cut->raw);
	g_free(cut);
	return 0;
}

static const struct chunk *chunk_at(const struct cut *cut, size_t index)
{
	assert_true(index < cut->chunks->len);
	return &g_array_index(cut->chunks, struct chunk, index);
}

/* Segment `i` starts at time 1000 * (i + 1) and address USER_IP + i, and is filled with TNT packets. */
static GByteArray *segments(size_t count)
{
	GByteArray *trace = g_byte_array_new();

	for (size_t i = 0; i < count; i++) {
		for (int pair = 0; pair < PSB_BYTES / 2; pair++)
			g_byte_array_append(trace, (const uint8_t *)"\x02\x82", 2);
		g_byte_array_append(trace, to_le64(0x19 | 1000 * (i + 1) << 8).bytes, 8);
		g_byte_array_append(trace, to_le64(0x7d | (USER_IP + i) << 8).bytes, 7);
		g_byte_array_append(trace, (const uint8_t *)"\x02\x23", 2);
		while (trace->len % SEGMENT_BYTES)
			g_byte_array_append(trace, &(uint8_t){ 0x80 | trace->len % 63 << 1 }, 1);
	}
	return trace;
}

static void feed(struct cut *cut, const GByteArray *trace, size_t from, size_t to)
{
	cutter_feed(cut->cutter, (struct bytes){ trace->data + from, to - from }, NOW_TSC);
}

static void a_psb_is_found_at_every_alignment(void **)
{
	g_autoptr(GByteArray) trace = segments(1);

	for (size_t size = PSB_BYTES; size < 300; size++) {
		for (size_t offset = 0; offset + PSB_BYTES <= size; offset++) {
			g_autofree uint8_t *bytes = g_memdup2(trace->data + 100, size);

			memcpy(bytes + offset, trace->data, PSB_BYTES);
			assert_int_equal(psb_find((struct bytes){ bytes, size }), offset);
			bytes[offset + (size % PSB_BYTES)] = 0;
			assert_int_equal(psb_find((struct bytes){ bytes, size }), size);
		}
	}
}

static void chunks_start_at_psbs_however_the_bytes_arrive(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(300);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t offset = 0;

	for (size_t done = 0, next; done < trace->len; done = next) {
		next = done + g_rand_int_range(random, 1, 40);
		feed(cut, trace, done, MIN(next, trace->len));
	}
	cutter_flush(cut->cutter, 400000);
	assert_int_equal(cut->raw->len, trace->len);
	assert_memory_equal(cut->raw->data, trace->data, trace->len);
	assert_true(cut->chunks->len > 3);
	for (size_t i = 0; i + 1 < cut->chunks->len; i++) {
		assert_int_equal(chunk_at(cut, i)->first_tsc, 1000 * (offset / SEGMENT_BYTES + 1));
		offset += chunk_at(cut, i)->raw_bytes;
		assert_int_equal(offset % SEGMENT_BYTES, 0);
		assert_int_equal(chunk_at(cut, i)->next_ip, USER_IP + offset / SEGMENT_BYTES);
		assert_int_equal(chunk_at(cut, i)->last_tsc, chunk_at(cut, i + 1)->first_tsc);
	}
}

static void a_flush_is_continued_up_to_the_next_psb(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(3);

	feed(cut, trace, 0, 500);
	cutter_flush(cut->cutter, 1200);
	cutter_pause(cut->cutter, GAP_NOT_TRACED, 1300);
	feed(cut, trace, 500, trace->len);
	cutter_flush(cut->cutter, 3500);
	assert_int_equal(chunk_at(cut, 1)->flags, CHUNK_CONTINUES | CHUNK_HAS_NEXT_IP);
	assert_int_equal(chunk_at(cut, 1)->gap, GAP_NOT_TRACED);
	assert_int_equal(chunk_at(cut, 1)->first_tsc, 1300);
	assert_int_equal(chunk_at(cut, 1)->raw_bytes, SEGMENT_BYTES - 500);
	assert_int_equal(chunk_at(cut, 2)->flags, 0);
}

/* The recorder reads the time after it has turned tracing on, and may lose its CPU in between. */
static void a_pause_ends_no_later_than_the_next_psb(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(5);
	size_t segment = SEGMENT_BYTES;

	feed(cut, trace, 0, 500);
	cutter_flush(cut->cutter, 1200);
	cutter_pause(cut->cutter, GAP_NOT_TRACED, 90000);
	feed(cut, trace, 500, 2 * segment + 500);
	cutter_lose(cut->cutter, GAP_LOST, 3100);
	cutter_pause(cut->cutter, GAP_NOT_TRACED, 90000);
	feed(cut, trace, 3 * segment, trace->len);
	cutter_flush(cut->cutter, 5500);
	assert_int_equal(chunk_at(cut, 1)->first_tsc, 2000);
	assert_int_equal(chunk_at(cut, 2)->first_tsc, 2000);
	assert_int_equal(chunk_at(cut, 3)->first_tsc, 4000);
	assert_int_equal(chunk_at(cut, 3)->last_tsc, 5500);
}

static void a_loss_skips_to_the_next_psb(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(4);

	feed(cut, trace, 0, 500);
	cutter_lose(cut->cutter, GAP_LOST, 1100);
	feed(cut, trace, 3 * SEGMENT_BYTES - 70, trace->len);
	cutter_flush(cut->cutter, 4500);
	assert_int_equal(chunk_at(cut, 0)->last_tsc, 1100);
	assert_int_equal(chunk_at(cut, 1)->gap, GAP_LOST);
	assert_int_equal(chunk_at(cut, 1)->skipped_bytes, 70);
	assert_int_equal(chunk_at(cut, 1)->first_tsc, 4000);
}

static void dropped_segments_leave_a_gap_with_their_cause(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(60);

	cut->drop_from_tsc = 2500;
	cut->drop_to_tsc = 57500;
	feed(cut, trace, 0, trace->len);
	cutter_flush(cut->cutter, 60500);
	assert_int_equal(cut->raw->len, 6 * SEGMENT_BYTES);
	assert_memory_equal(cut->raw->data, trace->data, 2 * SEGMENT_BYTES);
	assert_memory_equal(cut->raw->data + 2 * SEGMENT_BYTES, trace->data + 56 * SEGMENT_BYTES,
			    4 * SEGMENT_BYTES);
	assert_int_equal(chunk_at(cut, 0)->next_ip, USER_IP + 2);
	assert_int_equal(chunk_at(cut, 1)->gap, GAP_RECORDER);
	assert_int_equal(chunk_at(cut, 1)->first_tsc, 57000);
}

static void a_long_gap_changes_its_cause_at_a_flush(void **state)
{
	struct cut *cut = *state;

	cutter_lose(cut->cutter, GAP_OFFLINE, 0);
	cutter_flush(cut->cutter, 100);
	cutter_flush(cut->cutter, 200);
	cutter_lose(cut->cutter, GAP_NOT_TRACED, 0);
	cutter_flush(cut->cutter, 300);
	assert_int_equal(chunk_at(cut, 1)->gap, GAP_OFFLINE);
	assert_int_equal(chunk_at(cut, 2)->gap, GAP_NOT_TRACED);
}

/* In a trace of user code alone, nothing but its TSC shows that a PSB came in a guest. */
static void check_guest_tsc(struct cut *cut, uint64_t guest_tsc)
{
	g_autoptr(GByteArray) trace = segments(100);

	for (size_t i = 50; i < 80; i++)
		memcpy(trace->data + i * SEGMENT_BYTES + PSB_BYTES + 1, to_le64(guest_tsc).bytes, 7);
	cut->drop_from_tsc = 49500;
	cut->drop_to_tsc = 50500;
	feed(cut, trace, 0, trace->len);
	cutter_flush(cut->cutter, 100500);
	assert_int_equal(chunk_at(cut, 0)->raw_bytes, 80 * SEGMENT_BYTES);
	assert_int_equal(chunk_at(cut, 0)->last_tsc, 81000);
	assert_int_equal(chunk_at(cut, 1)->last_tsc, 100500);
}

static void a_guests_earlier_tsc_ends_no_chunk(void **state)
{
	check_guest_tsc(*state, 5);
}

static void a_guests_later_tsc_does_not_carry_time_off(void **state)
{
	check_guest_tsc(*state, 1ULL << 45);
}

/* The reader met segments 6 and 7 in place of the end of 1, and then found 4 to 9 in their own place. */
static void bytes_that_were_read_twice_are_kept_once(void **state)
{
	struct cut *cut = *state;
	g_autoptr(GByteArray) trace = segments(10);
	const size_t segment = SEGMENT_BYTES;

	cutter_drop_repeats(cut->cutter);
	feed(cut, trace, 0, segment + 500);
	feed(cut, trace, 6 * segment, 7 * segment + 500);
	feed(cut, trace, 3 * segment + 500, trace->len);
	cutter_lose(cut->cutter, GAP_NONE, 11000);
	assert_int_equal(cut->chunks->len, 2);
	assert_int_equal(chunk_at(cut, 0)->raw_bytes, 2 * segment + 500);
	assert_int_equal(chunk_at(cut, 0)->last_tsc, 8000);
	assert_int_equal(chunk_at(cut, 1)->gap, GAP_LOST);
	assert_int_equal(chunk_at(cut, 1)->first_tsc, 9000);
	assert_int_equal(chunk_at(cut, 1)->raw_bytes, 2 * segment);
	assert_memory_equal(cut->raw->data + 2 * segment + 500, trace->data + 8 * segment, 2 * segment);
}

#define CUT_TEST(name) cmocka_unit_test_setup_teardown(name, cut_begin, cut_end)

/* Of ten segments. The recorder has the CPU all along, and changes threads in the fourth and the seventh. */
static uint64_t own_segments_kept(uint64_t stop_tsc)
{
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	g_autoptr(GByteArray) trace = segments(10);
	g_autoptr(Ring) ring = NULL;

	assert_null(ring_open(path, 1U << 20, false, &ring) ?: ring_begin_epoch(ring));

	g_autoptr(PtWriter) writer = pt_writer_new(ring, 0, NULL);

	pt_writer_note_owner(writer, 500, true);
	if (stop_tsc)
		pt_writer_note_stop(writer, stop_tsc);
	pt_writer_note_owner(writer, 4500, true);
	pt_writer_note_owner(writer, 7500, true);
	pt_writer_note_owner(writer, 20000, true);
	pt_writer_feed(writer, (struct bytes){ trace->data, trace->len }, NOW_TSC);
	cutter_flush(pt_writer_cutter(writer), 11000);

	uint64_t kept = pt_writer_figures(writer)->kept_bytes / SEGMENT_BYTES;

	g_clear_pointer(&writer, pt_writer_free);
	ring_delete(ring);
	return kept;
}

/* The last segment is unfinished, and so always kept. */
static void of_the_recorders_own_switches_the_last_before_a_stop_is_kept(void **)
{
	assert_int_equal(own_segments_kept(0), 1);
	assert_int_equal(own_segments_kept(11000), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_psb_is_found_at_every_alignment),
		CUT_TEST(chunks_start_at_psbs_however_the_bytes_arrive),
		CUT_TEST(a_flush_is_continued_up_to_the_next_psb),
		CUT_TEST(a_pause_ends_no_later_than_the_next_psb),
		CUT_TEST(a_loss_skips_to_the_next_psb),
		CUT_TEST(dropped_segments_leave_a_gap_with_their_cause),
		CUT_TEST(a_long_gap_changes_its_cause_at_a_flush),
		CUT_TEST(bytes_that_were_read_twice_are_kept_once),
		CUT_TEST(a_guests_earlier_tsc_ends_no_chunk),
		CUT_TEST(a_guests_later_tsc_does_not_carry_time_off),
		cmocka_unit_test(of_the_recorders_own_switches_the_last_before_a_stop_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
