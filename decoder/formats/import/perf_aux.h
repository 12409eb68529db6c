/* One AUX buffer's trace: the pieces that perf copied out of it, joined up, with what was lost between. */
#pragma once

#include "decoder/formats/draft.h"
#include "decoder/formats/import/input.h"
#include "decoder/formats/import/perf_event.h"

typedef struct PerfAux PerfAux;

struct aux_piece {
	struct bytes bytes; /* in the input, padded with zeros to a multiple of 8 */
	uint64_t offset; /* in the buffer's stream */
	uint64_t copied_tsc;
};

PerfAux *perf_aux_new(void);
void perf_aux_free(PerfAux *aux);

void perf_aux_add_piece(PerfAux *aux, const struct aux_piece *piece);
/* A PERF_RECORD_AUX, which may come before or after the piece that it describes. */
void perf_aux_add_stop(PerfAux *aux, const struct perf_event *event);

/* When the hardware first wrote to the buffer, or UINT64_MAX if that part is not there. */
uint64_t perf_aux_start_tsc(const PerfAux *aux);

/* Gives the pieces to the draft, whose manifest must be filled in, and widens its window to their end. */
void perf_aux_write(const PerfAux *aux, Input *input, bool snapshot, Draft *draft, uint32_t lane);
