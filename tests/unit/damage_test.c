/* Every byte of a bundle is covered by some check, and damage to one never changes what is read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bundle/bundle.h"
#include "bundle/file.h"
#include "bundle/packer.h"

#define LANES 2
#define CHUNKS 3
#define RAW_BYTES 24
/* Reaches every byte, and each of the eight bits in turn. */
#define BIT_STRIDE 7

struct sample {
	int fd;
	size_t size;
	size_t manifest_end;
	char path[32];
};

struct outcome {
	bool opened, names_damage;
	unsigned int sound_chunks;
};

static void raw_fill(uint32_t lane, uint64_t sequence, uint8_t raw[RAW_BYTES])
{
	for (size_t i = 0; i < RAW_BYTES; i++)
		raw[i] = i * 7 + sequence * 31 + lane;
}

/* No recorder would write those of lane 1. */
static const uint64_t times[LANES][CHUNKS] = { { 100, 200, 300 }, { 200, 100, 300 } };

static void lane_add(Packer *packer, int fd, uint32_t lane)
{
	g_autoptr(GByteArray) stored = g_byte_array_new();
	struct chunk chunks[CHUNKS];
	uint8_t raw[RAW_BYTES];

	for (size_t i = 0; i < CHUNKS; i++) {
		chunks[i] = (struct chunk){ .kind = STREAM_PT,
					    .lane = lane,
					    .sequence = i,
					    .first_tsc = times[lane][i],
					    .last_tsc = times[lane][i] + 10,
					    .offset = lseek(fd, 0, SEEK_CUR) + stored->len };
		raw_fill(lane, i, raw);
		chunk_encode(&chunks[i], (struct bytes){ raw, sizeof(raw) }, stored);
	}
	assert_null(file_write_all(fd, (struct bytes){ stored->data, stored->len }));
	packer_add(packer, fd, chunks, CHUNKS, (struct content_id){});
}

static struct sample sample_new(void)
{
	struct sample sample = { .fd = memfd_create("bundle", 0) };
	g_autoptr(Manifest) manifest = manifest_new();
	int chunks_fd = memfd_create("chunks", 0);
	char start[4096] = "";

	manifest_set(&manifest->triple, "x86_64");

	g_autoptr(Packer) packer = packer_new(manifest);

	for (uint32_t lane = 0; lane < LANES; lane++)
		lane_add(packer, chunks_fd, lane);
	assert_null(packer_write(packer, sample.fd));
	close(chunks_fd);
	assert_null(file_read_at(sample.fd, 512, sizeof(start) - 1, start));
	sample.manifest_end = 512 + strlen(start);
	sample.size = lseek(sample.fd, 0, SEEK_END);
	g_snprintf(sample.path, sizeof(sample.path), "/proc/self/fd/%d", sample.fd);
	return sample;
}

static unsigned int count_sound_chunks(Stream *stream, uint32_t lane)
{
	uint8_t raw[RAW_BYTES], expected[RAW_BYTES];
	unsigned int count = 0;

	for (size_t i = 0; i < stream_count(stream); i++) {
		if (!stream_read(stream, i, raw))
			continue;
		raw_fill(lane, i, expected);
		assert_memory_equal(raw, expected, RAW_BYTES);
		count++;
	}
	return count;
}

static struct outcome examine(const struct sample *sample)
{
	g_autoptr(Bundle) bundle = NULL;

	error_free(bundle_open(sample->path, &bundle));
	if (!bundle)
		return (struct outcome){};
	bundle_check(bundle);

	g_auto(GStrv) damage = bundle_damage(bundle);
	struct outcome outcome = { .opened = true, .names_damage = *damage };

	for (uint32_t lane = 0; lane < LANES; lane++)
		outcome.sound_chunks += count_sound_chunks(bundle_stream(bundle, STREAM_PT, lane), lane);
	return outcome;
}

static void flip(const struct sample *sample, size_t offset, unsigned int bit)
{
	uint8_t byte;

	assert_null(file_read_at(sample->fd, offset, 1, &byte));
	byte ^= 1 << bit;
	assert_int_equal(pwrite(sample->fd, &byte, 1, (off_t)offset), 1);
}

/* A tar header's checksum may start with zeros or spaces, and end with NULs or spaces. */
static bool is_another_spelling(size_t offset)
{
	return offset % 512 >= 148 && offset % 512 < 156;
}

static void any_flipped_bit_is_named_and_costs_at_most_one_chunk(void **)
{
	struct sample sample = sample_new();

	assert_false(examine(&sample).names_damage);
	for (size_t position = 0; position < 8 * sample.size; position += BIT_STRIDE) {
		flip(&sample, position / 8, position % 8);

		struct outcome outcome = examine(&sample);
		unsigned int lost = LANES * CHUNKS - outcome.sound_chunks;

		if (lost > 1 || !(outcome.names_damage || (!lost && is_another_spelling(position / 8))))
			fail_msg("bit %zu of byte %zu: %u chunks lost", position % 8, position / 8, lost);
		flip(&sample, position / 8, position % 8);
	}
	close(sample.fd);
}

static void a_cut_at_any_byte_is_named_and_loses_chunks_one_by_one(void **)
{
	struct sample sample = sample_new();
	unsigned int before = LANES * CHUNKS;

	for (size_t size = sample.size; size-- > 0;) {
		assert_int_equal(ftruncate(sample.fd, (off_t)size), 0);

		struct outcome outcome = examine(&sample);

		assert_int_equal(outcome.opened, size >= sample.manifest_end);
		assert_int_equal(outcome.names_damage, outcome.opened);
		assert_in_range(before - outcome.sound_chunks, 0, 1);
		before = outcome.sound_chunks;
	}
	close(sample.fd);
}

static void chunks_whose_times_go_back_are_held_in_order(void **)
{
	struct sample sample = sample_new();
	g_autoptr(Bundle) bundle = NULL;

	assert_null(bundle_open(sample.path, &bundle));

	Stream *sound = bundle_stream(bundle, STREAM_PT, 0), *jumbled = bundle_stream(bundle, STREAM_PT, 1);

	assert_int_equal(stream_chunk(sound, 1)->first_tsc, 200);
	assert_int_equal(stream_chunk(jumbled, 1)->first_tsc, 210);
	assert_int_equal(stream_find(jumbled, 205), 0);
	close(sample.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_flipped_bit_is_named_and_costs_at_most_one_chunk),
		cmocka_unit_test(chunks_whose_times_go_back_are_held_in_order),
		cmocka_unit_test(a_cut_at_any_byte_is_named_and_loses_chunks_one_by_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
