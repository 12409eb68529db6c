#include "recorder/ring_layout.h"

#include <inttypes.h>

#include "bundle/manifest.h"

char *epoch_path(uint64_t epoch)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64, epoch);
}

char *epoch_manifest_path(uint64_t epoch)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64 "/" MANIFEST_NAME, epoch);
}

char *span_path(uint64_t epoch, uint64_t span)
{
	return g_strdup_printf(EPOCH_PREFIX "%" PRIu64 "/" SPAN_PREFIX "%" PRIu64, epoch, span);
}

char *content_path(struct content_id id)
{
	char name[CONTENT_NAME_BYTES];

	content_id_format(id, name);
	return g_strconcat(RING_CODE_FOLDER "/", name, RING_FILE_SUFFIX, NULL);
}

char *stream_file_name(enum stream_kind kind, uint32_t lane)
{
	if (kind == STREAM_STATE)
		return g_strdup("state" RING_FILE_SUFFIX);
	return g_strdup_printf("%s-%u" RING_FILE_SUFFIX, kind == STREAM_PT ? "pt" : "schedule", lane);
}
