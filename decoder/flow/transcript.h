/*
 * A segment's flow packets written out again for libipt. Addresses are whole, so that libipt can be restarted
 * at any packet after a gap. Timing packets give way to TSC packets that label each packet with its place in
 * the original: libipt reports that "time" back, and so says how far it has read.
 */
#pragma once

#include "decoder/flow/walker.h"

struct transcript {
	GByteArray *bytes;
	GArray *places;
	const uint8_t *origin; /* of the labels */
};

/* Where, in the original, the packets end that libipt had read at some point. */
struct label {
	const uint8_t *any_packet;
	const uint8_t *branch_packet; /* the last TNT or plain TIP: libipt reads events ahead of time */
};

void transcript_init(struct transcript *transcript);
void transcript_clear(struct transcript *transcript);

/* Transcribes the rest of the feed's segment. A next address becomes a final interrupt that stops the trace.
 */
void transcript_write(struct transcript *transcript, const struct feed *feed, const struct segment *segment);

/*
 * Puts a PSB+ before the packets that the feed has not read, over those that it has, and then `bits`, which
 * are a TNT's payload. Returns its offset.
 */
size_t transcript_restart(struct transcript *transcript, const struct feed *feed, bool running, uint64_t ip,
			  uint64_t bits);

struct label transcript_label(const struct transcript *transcript, uint64_t time);
/* Whether this is the label of the final interrupt. */
bool label_is_final(struct label label, const struct segment *segment);
