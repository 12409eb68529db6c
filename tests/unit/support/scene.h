/*
 * A bundle written by a test. Packets are words for libipt's encoder:
 *   psb psbend pad ovf stop exstop exstop+ pwre pwrx mwait    tnt=TNT long=TTN
 *   tip=1000 pge=1000 pgd pgd=1000 fup=1000                   mode=64 tsx=begin|commit|abort
 *   pip=host|guest vmcs mnt ptw=2a ptw+=2a raw=0273            (hex)
 *   tsc=100 tma=CTC,FC mtc=7 cyc=40 cbr=26                     (decimal)
 * A TSC tick is a nanosecond, and four of them are a crystal tick.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decoder/flow/decoder.h"
#include "decoder/formats/draft.h"

#define SCENE_CTC_RATIO 4
#define SCENE_PID 7

typedef struct scene {
	Draft *draft;
	Manifest *manifest; /* user trace on a Skylake, with TSC and MTC at period 0 */
	char *path;
	uint32_t lane;
	uint64_t last_ip, near_tsc;
	uint64_t images;
	Trace *trace;
	struct flow_statistics statistics; /* of the walker, after scene_play() */
} Scene;

Scene *scene_new(void);
/* Also has thread SCENE_PID on lane 0 from the start, with this code at 0x1000. */
Scene *scene_with_code(const char *hex);
void scene_free(Scene *scene);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_free)

GByteArray *bytes_from_hex(const char *hex);

void scene_map_bytes(Scene *scene, int32_t pid, uint64_t tsc, uint64_t address, struct bytes code);
void scene_map(Scene *scene, int32_t pid, uint64_t tsc, uint64_t address, const char *hex);
/* Here a thread's pid is its tid. */
void scene_run(Scene *scene, uint64_t tsc, int32_t tid);
void scene_switch(Scene *scene, uint64_t tsc, int32_t prev_tid, int32_t next_tid);

void scene_emit(Scene *scene, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Saves and opens the bundle. */
Trace *scene_open(Scene *scene);

/*
 * Decodes the PT with the walker and with libipt, which must agree, into words: an instruction's address,
 * "@tid" where the owner changes, and events in brackets. Pauses and resumptions are left out.
 */
char *scene_play(Scene *scene);
void scene_expect(Scene *scene, const char *expected);

/* Calls `visit` for each instruction of a span. */
void span_each_insn(const Trace *trace, const struct flow *flow, const struct span *span,
		    void (*visit)(void *context, uint64_t insn, uint64_t ip), void *context);
