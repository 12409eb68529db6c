#include "decoder/formats/import/bare_pt.h"

#include "bundle/packet.h"
#include "bundle/psb.h"
#include "decoder/code/space.h"

#define FEED_BYTES (1U << 20)
/* The packets are walked only this far from each end of the file. */
#define SURVEY_BYTES (1U << 20)

void bare_pt_feed(Cutter *cutter, Input *input, struct bytes part, uint64_t near_tsc)
{
	for (struct reader r = reader_over(part, "PT"); reader_left(&r);) {
		struct bytes piece = reader_bytes(&r, MIN(reader_left(&r), FEED_BYTES));

		cutter_feed(cutter, piece, near_tsc);
		input_consume(input, piece.size);
	}
}

struct survey {
	uint64_t last_ip, tsc;
	uint64_t mtc, mtc_steps, cycles; /* since `tsc` */
};

static void survey_packet(Manifest *manifest, struct survey *survey, const struct packet *packet,
			  uint64_t near_tsc)
{
	switch (packet->type) {
	case PACKET_PSB:
		survey->last_ip = 0;
		break;
	case PACKET_TSC:
		manifest->timed = true;
		manifest->pt_config |= PT_CONFIG_TSC;
		*survey = (struct survey){ .last_ip = survey->last_ip,
					   .tsc = tsc_extend(packet->payload, near_tsc) };
		break;
	case PACKET_MTC:
		manifest->pt_config |= PT_CONFIG_MTC;
		survey->mtc_steps +=
			survey->mtc_steps ? (uint8_t)(packet->payload - survey->mtc - 1) + 1 : 256;
		survey->mtc = packet->payload;
		survey->cycles = 0;
		break;
	case PACKET_CYC:
		manifest->pt_config |= PT_CONFIG_CYC;
		survey->cycles += packet->payload;
		break;
	case PACKET_TIP:
	case PACKET_PGE:
	case PACKET_FUP:
		if (packet_ip(packet, &survey->last_ip))
			*(ip_is_kernel(survey->last_ip) ? &manifest->traces_kernel : &manifest->traces_user) =
				true;
		break;
	case PACKET_PGD:
		packet_ip(packet, &survey->last_ip);
		break;
	default:
		break;
	}
}

/* Notes which packets there are, and returns a time that none of them is after. */
static uint64_t survey(Manifest *manifest, struct bytes bytes, uint64_t near_tsc)
{
	const struct tsc_parameters *clock = &manifest->tsc;
	struct survey survey = {};

	for (size_t at = psb_find(bytes); at < bytes.size;) {
		struct bytes rest = { bytes.data + at, bytes.size - at };
		struct packet packet = packet_parse(rest);

		survey_packet(manifest, &survey, &packet, near_tsc);
		at += packet.size_bytes ?: 1 + psb_find((struct bytes){ rest.data + 1, rest.size - 1 });
	}

	uint64_t crystal_ticks = survey.mtc_steps << (manifest->pt_config >> PT_CONFIG_MTC_PERIOD_SHIFT & 15);

	/* The core's clock is never slower than 100 MHz. */
	return survey.tsc ? survey.tsc + 1 +
				    crystal_ticks * clock->ctc_numerator / MAX(clock->ctc_denominator, 1) +
				    survey.cycles * clock->nominal_ratio
			  : 0;
}

struct error *bare_pt_add(struct import *import, uint32_t lane, Input *input)
{
	Manifest *manifest = draft_manifest(import->draft);
	struct bytes bytes = input_bytes(input);
	size_t edge = MIN(bytes.size, SURVEY_BYTES);
	uint64_t near_tsc = manifest->end_tsc;

	if (psb_find(bytes) == bytes.size)
		return error_new("%s has no PSB packet, where decoding could start", input_path(input));
	if (edge < bytes.size)
		survey(manifest, (struct bytes){ bytes.data, edge }, near_tsc);

	uint64_t end_tsc = survey(manifest, (struct bytes){ bytes.data + bytes.size - edge, edge }, near_tsc);

	manifest->end_tsc = MAX(manifest->end_tsc, end_tsc);
	manifest->pt_config |= PT_CONFIG_BRANCH;
	bare_pt_feed(draft_cutter(import->draft, lane), input, bytes, near_tsc);
	return NULL;
}

void bare_pt_assign(struct import *import, uint32_t lane, int32_t pid, int32_t tid)
{
	draft_manifest(import->draft)->per_thread = true;
	draft_add_schedule(import->draft, lane,
			   &(struct record){ .kind = RECORD_RUNNING, .running = { pid, tid } });
}
