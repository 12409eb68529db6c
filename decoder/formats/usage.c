#include "decoder/formats/usage.h"

struct Usage {
	const Trace *trace;
	GHashTable *images;
	const struct placement *last;
};

Usage *usage_new(const Trace *trace)
{
	Usage *usage = g_new(Usage, 1);

	*usage = (Usage){ trace, g_hash_table_new(NULL, NULL), NULL };
	return usage;
}

void usage_free(Usage *usage)
{
	if (!usage)
		return;
	g_hash_table_unref(usage->images);
	g_free(usage);
}

static void add_mapping(Usage *usage, struct mapping mapping)
{
	g_hash_table_add(usage->images, (void *)mapping.image);
	g_hash_table_add(usage->images, (void *)mapping.named_image);
}

void usage_add_placement(Usage *usage, const struct placement *placement)
{
	if (placement != usage->last)
		add_mapping(usage, placement->mapping);
	usage->last = placement;
}

void usage_add_edges(Usage *usage, const struct span *span)
{
	if (span->state == SPAN_GAP)
		g_hash_table_add(usage->images, (void *)span->image);
	if (span->ip)
		add_mapping(usage, trace_mapping(usage->trace, span->thread, span->ip, span->start_tsc));
	if (span->next_ip)
		add_mapping(usage, trace_mapping(usage->trace, span->thread, span->next_ip, span->end_tsc));
}

const struct image *usage_image_of(const Usage *usage, const struct record *record)
{
	Images *images = usage->trace->images;
	/* Opening the trace made all of these, so they are only looked up. */
	const struct image *image =
		record->kind == RECORD_CODE
			? images_add_code(images, &record->code)
			: images_find(images,
				      record->kind == RECORD_MAP ? record->map.image : record->image.id);

	return g_hash_table_contains(usage->images, image) ? image : NULL;
}
