/*
 * Keeps a recording going on a ring, epoch after epoch, and lends it to whoever wants a snapshot or the
 * status. Counted. Any thread, except where noted.
 */
#pragma once

#include "recorder/recording.h"

typedef struct Recorder Recorder;

/* With a NULL `ring_path` the ring is temporary. Otherwise as recording_start(). */
[[nodiscard]] struct error *recorder_start(const Options *options, const char *ring_path,
					   void (*on_trigger)(void *context, struct firing firing),
					   void *context, Recorder **out);
Recorder *recorder_ref(Recorder *recorder);
void recorder_unref(Recorder *recorder);

/* Ends the recording and drops the starter's reference. A temporary ring is deleted. */
void recorder_stop(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_stop)

/* Keeps a temporary ring after all, and returns its path. */
const char *recorder_keep_ring(Recorder *recorder);
int recorder_ring_fd(const Recorder *recorder);

/* As recording_tick(), and then the start of a new epoch. Both from the thread that started the recorder. */
bool recorder_tick(Recorder *recorder);
[[nodiscard]] struct error *recorder_restart(Recorder *recorder);

/* As recording_snapshot(). */
[[nodiscard]] struct error *recorder_snapshot(Recorder *recorder, const struct snapshot_request *request,
					      Excerpt **out, double *out_seconds);

/* As recording_trigger(). */
void recorder_trigger(Recorder *recorder, const char *text);

/* The object that `status --json` prints, or NULL between epochs. */
cJSON *recorder_status(Recorder *recorder);
