/* A ring goes on wrapping, whatever its writers, its disk and its snapshots do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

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

static void a_ring_that_one_span_filled_goes_on(void **)
{
	overrun(false);
}

static void a_ring_that_filled_during_a_checkpoint_goes_on(void **)
{
	overrun(true);
}

struct scene {
	Ring *ring;
	Images *images;
	StateLog *log;
	struct track track;
};

static struct scene scene_new(void)
{
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	struct scene scene;

	assert_null(ring_open(path, RING_BYTES, false, &scene.ring) ?: ring_begin_epoch(scene.ring));
	scene.images = images_new(scene.ring);
	scene.log = state_log_new(scene.ring, scene.images, tsc_now());
	scene.track = track_new(scene.ring, STREAM_PT, 0);
	state_log_flush(scene.log, tsc_now());
	return scene;
}

static void scene_clear(struct scene *scene)
{
	track_clear(&scene->track);
	state_log_free(scene->log);
	images_free(scene->images);
	ring_delete(scene->ring);
	ring_unref(scene->ring);
}

static void scene_step(struct scene *scene)
{
	assert_true(noise_append(&scene->track));
	if (ring_span_is_full(scene->ring))
		state_log_flush(scene->log, tsc_now());
}

/* While the gate is set, a deletion reports to one queue and waits for the other. */
static GAsyncQueue *_Atomic gate;
static GAsyncQueue *arrivals;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int unlinkat(int folder_fd, const char *path, int flags)
{
	GAsyncQueue *queue = gate;

	if (queue) {
		g_async_queue_push(arrivals, queue);
		g_async_queue_timeout_pop(queue, G_TIME_SPAN_MINUTE);
	}
	return (int)syscall(SYS_unlinkat, folder_fd, path, flags);
}

static void writers_go_on_while_a_deletion_hangs(void **)
{
	struct scene scene = scene_new();
	g_autoptr(GAsyncQueue) queue = g_async_queue_new();

	arrivals = g_async_queue_new();
	gate = queue;
	while (ring_usage(scene.ring).used_bytes <= RING_BYTES / 64 * 61)
		scene_step(&scene);
	assert_non_null(g_async_queue_timeout_pop(arrivals, G_TIME_SPAN_MINUTE));

	uint64_t used_bytes = ring_usage(scene.ring).used_bytes;

	for (int i = 0; i < 8; i++)
		scene_step(&scene);
	assert_true(ring_usage(scene.ring).used_bytes > used_bytes);
	gate = NULL;
	g_async_queue_push(queue, queue);
	scene_clear(&scene);
	g_async_queue_unref(arrivals);
}

/* Counts a kind's chunks, which must be numbered from 0 without a hole. */
static uint64_t chunks_count(const Pin *pin, enum stream_kind kind)
{
	g_autoptr(GArray) fds = pin_stream_fds(pin);
	uint64_t count = 0;

	for (size_t i = 0; i < fds->len; i++) {
		int fd = g_array_index(fds, int, i);
		g_autoptr(GArray) chunks = chunk_scan(fd, 0, lseek(fd, 0, SEEK_END));

		for (size_t j = 0; j < chunks->len; j++)
			if (g_array_index(chunks, struct chunk, j).kind == kind)
				assert_int_equal(g_array_index(chunks, struct chunk, j).sequence, count++);
	}
	return count;
}

static void a_pin_keeps_its_trace_and_gets_late_code_through_any_wraps(void **)
{
	struct scene scene = scene_new();
	g_autoptr(GBytes) code = g_bytes_new_static("late", 4);

	while (scene.track.sequence < 700)
		scene_step(&scene);

	g_autoptr(Pin) pin = ring_pin(scene.ring);

	while (scene.track.sequence < 1000)
		scene_step(&scene);

	struct capture capture = capture_memory(scene.ring, IMAGE_MEMORY, code, NULL);
	struct content_id id = capture.content;

	capture_clear(&capture, scene.ring);
	while (scene.track.sequence < 4000)
		scene_step(&scene);
	ring_pin_finish(scene.ring, pin);
	assert_null(pin_check(pin));
	assert_int_equal(ring_usage(scene.ring).code_bytes, 0);
	assert_true(pin_content_fd(pin, id) >= 0);
	assert_in_range(chunks_count(pin, STREAM_PT), 700, 800);
	assert_true(chunks_count(pin, STREAM_STATE) > 100);
	scene_clear(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_that_one_span_filled_goes_on),
		cmocka_unit_test(a_ring_that_filled_during_a_checkpoint_goes_on),
		cmocka_unit_test(writers_go_on_while_a_deletion_hangs),
		cmocka_unit_test(a_pin_keeps_its_trace_and_gets_late_code_through_any_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
