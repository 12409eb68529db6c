/* A ring goes on wrapping when its writers outrun the checkpoints. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "recorder/state_log.h"
#include "recorder/timebase.h"

#define RING_BYTES (1U << 20)
#define THREADS 2000

static bool noise_append(struct track *track)
{
	uint32_t noise[256];
	uint64_t tsc = tsc_now();

	for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
		noise[i] = g_random_int();
	return track_append(track, (struct chunk){ .first_tsc = tsc, .last_tsc = tsc },
			    (struct bytes){ (uint8_t *)noise, sizeof(noise) });
}

/* More than fit into the last block of a file. */
static void threads_announce(StateLog *log)
{
	for (int32_t tid = 1; tid <= THREADS; tid++) {
		g_autofree char *comm = g_strdup_printf("%x", g_random_int());

		sink_put(state_log_sink(log),
			 (struct record){ RECORD_TASK, tsc_now(), .task = { 1, tid, 0, 0, comm } });
	}
}

static void overrun(bool during_checkpoint)
{
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	g_autoptr(Ring) ring = NULL;

	assert_null(ring_open(path, RING_BYTES, false, &ring) ?: ring_begin_epoch(ring));

	Images *images = images_new(ring);
	StateLog *log = state_log_new(ring, images, tsc_now());
	struct track track = track_new(ring, STREAM_PT, 0);

	while (noise_append(&track))
		continue;
	if (during_checkpoint)
		ring_checkpoint_done(ring);
	threads_announce(log);
	state_log_flush(log, tsc_now());

	bool has_room = ring_usage(ring).used_bytes < RING_BYTES / 2 && noise_append(&track);

	track_clear(&track);
	state_log_free(log);
	images_free(images);
	ring_delete(ring);
	assert_true(has_room);
}

static void a_ring_that_one_span_filled_goes_on(G_GNUC_UNUSED void **state)
{
	overrun(false);
}

static void a_ring_that_filled_during_a_checkpoint_goes_on(G_GNUC_UNUSED void **state)
{
	overrun(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_that_one_span_filled_goes_on),
		cmocka_unit_test(a_ring_that_filled_during_a_checkpoint_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
