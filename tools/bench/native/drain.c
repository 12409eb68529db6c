/* Sends a bundle's raw PT down the recorder's path to ring files, and through bare zstd, and times both. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <zstd.h>

#include "recorder/pt_writer.h"
#include "tools/bench/native/support.h"

enum {
	ROUNDS = 7,
	/* About what the kernel publishes at a time. */
	PIECE_BYTES = 1 << 20,
	RING_BYTES = 1 << 30,
};

static struct bytes piece_at(const GByteArray *trace, size_t offset)
{
	return (struct bytes){ trace->data + offset, MIN(PIECE_BYTES, trace->len - offset) };
}

static double time_recorder(const GByteArray *trace, uint64_t end_tsc, const char *folder)
{
	g_autoptr(Ring) ring = NULL;

	exit_on_error(ring_open(folder, RING_BYTES, false, &ring));
	exit_on_error(ring_begin_epoch(ring));

	g_autoptr(PtWriter) writer = pt_writer_new(ring, 0, NULL);
	double start = cpu_seconds();

	pt_writer_note_owner(writer, 0, false);
	for (size_t offset = 0; offset < trace->len; offset += PIECE_BYTES)
		pt_writer_feed(writer, piece_at(trace, offset), end_tsc);

	double seconds = cpu_seconds() - start;

	if (pt_writer_figures(writer)->shed_segments || !pt_writer_figures(writer)->stored_bytes)
		errx(1, "the recorder left trace out");
	return seconds;
}

/* Its output goes nowhere, so the recorder's writes count against the recorder. */
static double time_zstd(const GByteArray *trace)
{
	static uint8_t stored[ZSTD_COMPRESSBOUND(PIECE_BYTES)];
	ZSTD_CCtx *context = ZSTD_createCCtx();
	double start = cpu_seconds();

	for (size_t offset = 0; offset < trace->len; offset += PIECE_BYTES) {
		struct bytes piece = piece_at(trace, offset);

		ZSTD_compressCCtx(context, stored, sizeof(stored), piece.data, piece.size, 1);
	}
	ZSTD_freeCCtx(context);
	return cpu_seconds() - start;
}

static Stream *busiest_lane(const Bundle *bundle)
{
	Stream *busiest = bundle_stream(bundle, STREAM_PT, 0), *other;

	for (uint32_t lane = 1; (other = bundle_stream(bundle, STREAM_PT, lane)); lane++)
		if (stream_raw_bytes(other) > stream_raw_bytes(busiest))
			busiest = other;
	return busiest;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: drain BUNDLE RING");

	g_autoptr(Bundle) bundle = NULL;

	exit_on_error(bundle_open(argv[1], &bundle));

	Stream *lane = busiest_lane(bundle);
	g_autoptr(GByteArray) trace = read_chunks(lane, 0, stream_count(lane));
	double recorder_s = INFINITY, zstd_s = INFINITY;

	for (int round = 0; round < ROUNDS; round++) {
		recorder_s =
			fmin(recorder_s, time_recorder(trace, bundle_manifest(bundle)->end_tsc, argv[2]));
		zstd_s = fmin(zstd_s, time_zstd(trace));
	}
	printf("{\"raw_bytes\": %u, \"recorder_cpu_s\": %f, \"zstd_cpu_s\": %f}\n", trace->len, recorder_s,
	       zstd_s);
	return 0;
}
