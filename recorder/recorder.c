#include "recorder/recorder.h"

#include <stdlib.h>

#include "recorder/log.h"
#include "recorder/status_report.h"

#define TICKS_PER_SYNC 2

struct Recorder {
	const Options *options;
	void (*on_trigger)(void *context, struct firing firing);
	void *context;
	char *ring_path;
	bool is_temporary;
	Ring *ring;
	Worker *syncer;
	unsigned sync_ticks;
	GRWLock lock; /* written to replace the recording */
	Recording *recording;
};

static void sync_serve(void *context, enum order)
{
	Recorder *recorder = context;

	if (++recorder->sync_ticks % TICKS_PER_SYNC == 0)
		ring_sync(recorder->ring);
}

static struct error *ring_prepare(Recorder *recorder, const char *path)
{
	recorder->ring_path =
		path ? g_strdup(path) : g_build_filename(g_get_tmp_dir(), "flightpt-XXXXXX", NULL);
	if (!path && !mkdtemp(recorder->ring_path))
		return error_remedy(error_errno(errno, "cannot create a ring in %s", g_get_tmp_dir()),
				    "set TMPDIR, or give --ring");
	recorder->is_temporary = !path;
	return ring_open(recorder->ring_path, recorder->options->size_bytes, path, &recorder->ring);
}

static struct error *epoch_start(Recorder *recorder)
{
	return recording_start(recorder->options, recorder->ring, recorder->on_trigger, recorder->context,
			       &recorder->recording);
}

struct error *recorder_start(const Options *options, const char *ring_path,
			     void (*on_trigger)(void *context, struct firing firing), void *context,
			     Recorder **out)
{
	g_autoptr(Recorder) recorder = g_atomic_rc_box_new0(Recorder);

	*recorder = (Recorder){ options, on_trigger, context, .syncer = worker_new(sync_serve, recorder) };
	g_rw_lock_init(&recorder->lock);

	struct error *err = ring_prepare(recorder, ring_path) ?: epoch_start(recorder);

	if (err)
		return err;
	if (ring_path) {
		ring_sync(recorder->ring);
		worker_start(recorder->syncer, "sync");
	}
	*out = g_steal_pointer(&recorder);
	return NULL;
}

Recorder *recorder_ref(Recorder *recorder)
{
	return g_atomic_rc_box_acquire(recorder);
}

static void recorder_clear(void *recorder)
{
	g_rw_lock_clear(&((Recorder *)recorder)->lock);
}

void recorder_unref(Recorder *recorder)
{
	g_atomic_rc_box_release_full(recorder, recorder_clear);
}

void recorder_stop(Recorder *recorder)
{
	if (!recorder)
		return;
	g_rw_lock_writer_lock(&recorder->lock);
	g_clear_pointer(&recorder->recording, recording_free);
	g_rw_lock_writer_unlock(&recorder->lock);
	worker_free(recorder->syncer);
	if (recorder->ring && recorder->is_temporary)
		ring_delete(recorder->ring);
	ring_unref(recorder->ring);
	g_free(recorder->ring_path);
	recorder_unref(recorder);
}

const char *recorder_keep_ring(Recorder *recorder)
{
	recorder->is_temporary = false;
	return recorder->ring_path;
}

int recorder_ring_fd(const Recorder *recorder)
{
	return ring_fd(recorder->ring);
}

bool recorder_tick(Recorder *recorder)
{
	return recording_tick(recorder->recording);
}

struct error *recorder_restart(Recorder *recorder)
{
	g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&recorder->lock);

	g_clear_pointer(&recorder->recording, recording_free);
	return epoch_start(recorder);
}

struct error *recorder_snapshot(Recorder *recorder, const struct snapshot_request *request, Excerpt **out,
				double *out_seconds)
{
	g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&recorder->lock);

	if (!recorder->recording)
		return error_new("the recorder is stopping");
	return recording_snapshot(recorder->recording, request, out, out_seconds);
}

void recorder_trigger(Recorder *recorder, const char *text)
{
	g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&recorder->lock);

	if (recorder->recording)
		recording_trigger(recorder->recording, text);
}

cJSON *recorder_status(Recorder *recorder)
{
	g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&recorder->lock);

	return recorder->recording
		       ? status_report(recorder->recording, recorder->options, recorder->ring_path)
		       : NULL;
}
