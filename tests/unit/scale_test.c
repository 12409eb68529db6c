/* What keeps seeking and memory independent of a bundle's length. */
#include "tests/unit/support/scene.h"

#include <sys/mman.h>
#include <unistd.h>

#include "bundle/file.h"
#include "bundle/packer.h"
#include "decoder/schedule/shelf.h"

static GArray *array_of(size_t size_bytes)
{
	return g_array_set_size(g_array_new(FALSE, TRUE, 1), size_bytes);
}

static size_t taken_bytes(Shelf *shelf, const void *key)
{
	g_autoptr(GArray) array = shelf_take(shelf, key);

	return array ? array->len : 0;
}

static void a_full_shelf_drops_the_oldest(void **)
{
	g_autoptr(Shelf) shelf = shelf_new(25000);
	char keys[4];

	for (size_t i = 0; i < 3; i++)
		shelf_put(shelf, &keys[i], array_of(10000 + i));
	assert_int_equal(taken_bytes(shelf, &keys[0]), 0);
	assert_int_equal(taken_bytes(shelf, &keys[2]), 10002);
	assert_int_equal(taken_bytes(shelf, &keys[2]), 0);
	shelf_put(shelf, &keys[3], array_of(10003));
	assert_int_equal(taken_bytes(shelf, &keys[1]), 10001);

	shelf_put(shelf, &keys[0], array_of(30000));
	assert_int_equal(taken_bytes(shelf, &keys[3]), 0);
	assert_int_equal(taken_bytes(shelf, &keys[0]), 30000);
}

enum {
	SWITCHING_LANES = 4,
	TURNS = 40000,
	TURN_TICKS = 10,
};

static int32_t turn_tid(uint32_t lane, size_t turn)
{
	return (int32_t)(1 + lane * 100 + turn % 97);
}

/* The pages of this schedule are more than the decoder keeps, and are asked for in no order. */
static void owners_are_right_after_their_pages_were_dropped(void **)
{
	g_autoptr(Scene) scene = scene_new();
	g_autoptr(GArray) slices = g_array_new(FALSE, FALSE, sizeof(struct slice));

	scene->manifest->end_tsc = (uint64_t)TURNS * TURN_TICKS;
	for (scene->lane = 0; scene->lane < SWITCHING_LANES; scene->lane++)
		for (size_t turn = 1; turn < TURNS; turn++)
			scene_switch(scene, turn * TURN_TICKS, turn_tid(scene->lane, turn - 1),
				     turn_tid(scene->lane, turn));

	Trace *trace = scene_open(scene);

	for (size_t i = 0; i < 500; i++) {
		uint32_t lane = i % SWITCHING_LANES;
		size_t turn = 1 + i * 7919 % (TURNS - 1);
		uint64_t tsc = turn * TURN_TICKS + 1;

		schedule_slices(trace->schedule, lane, tsc, tsc, slices);

		const struct slice *slice = &g_array_index(slices, struct slice, slices_find(slices, tsc));

		assert_int_equal(slice->start_tsc, turn * TURN_TICKS);
		assert_int_equal(thread_identity(slice->thread, tsc)->tid, turn_tid(lane, turn));
	}
}

/* Something else lies after every second chunk, and the last comes after a missing one. */
static void chunks_that_lie_apart_share_a_member(void **)
{
	static const uint8_t sequences[] = { 0, 1, 2, 3, 4, 6 };
	struct chunk chunks[sizeof(sequences)];
	g_autoptr(GByteArray) stored = g_byte_array_new();
	g_autoptr(Manifest) manifest = manifest_new();
	int chunks_fd = memfd_create("chunks", 0), bundle_fd = memfd_create("bundle", 0);

	for (size_t i = 0; i < sizeof(sequences); i++) {
		chunks[i] =
			(struct chunk){ .kind = STREAM_PT, .sequence = sequences[i], .offset = stored->len };
		chunk_encode(&chunks[i], (struct bytes){ &sequences[i], 1 }, stored);
		g_byte_array_append(stored, (const uint8_t *)"other", i % 2 * 5);
	}
	assert_null(file_write_all(chunks_fd, (struct bytes){ stored->data, stored->len }));
	manifest_set(&manifest->triple, "x86_64");

	g_autoptr(Packer) packer = packer_new(manifest);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", bundle_fd);
	g_autoptr(Bundle) bundle = NULL;

	packer_add(packer, chunks_fd, chunks, sizeof(sequences), (struct content_id){});
	assert_null(packer_write(packer, bundle_fd));
	assert_null(bundle_open(path, &bundle));
	assert_int_equal(bundle_manifest(bundle)->members->len, 2);
	for (size_t i = 0; i < sizeof(sequences); i++) {
		uint8_t raw;

		assert_true(stream_read(bundle_stream(bundle, STREAM_PT, 0), i, &raw));
		assert_int_equal(raw, sequences[i]);
	}

	g_auto(GStrv) damage = bundle_damage(bundle);

	assert_null(damage[0]);
	close(chunks_fd);
	close(bundle_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_shelf_drops_the_oldest),
		cmocka_unit_test(owners_are_right_after_their_pages_were_dropped),
		cmocka_unit_test(chunks_that_lie_apart_share_a_member),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
