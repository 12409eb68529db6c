/* The thread that turns triggers into bundles in the spool. */
#pragma once

#include "recorder/recorder.h"

typedef struct Spooler Spooler;

/* Fails if the spool or --on-bundle is wanted and cannot be used. */
[[nodiscard]] struct error *spooler_open(const Options *options, Spooler **out);
/* Waits for the bundles that were asked for. */
void spooler_free(Spooler *spooler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spooler, spooler_free)

/* Takes the firing's text. `recorder`  must last until the spooler has settled. */
void spooler_add(Spooler *spooler, Recorder *recorder, struct firing firing);
/* A bundle is still being made. */
bool spooler_is_busy(Spooler *spooler);
/* Waits until none is. `spooler` may be NULL. */
void spooler_settle(Spooler *spooler);
