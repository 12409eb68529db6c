#include <inttypes.h>

#include "recorder/commands.h"
#include "recorder/descriptor.h"
#include "recorder/log.h"
#include "recorder/output.h"

#include "recorder/folder.h"
#include "recorder/ring_layout.h"
#include "recorder/timebase.h"

static struct error *description_read(const char *ring, uint64_t epoch, Manifest **out)
{
	g_autofree char *name = epoch_manifest_path(epoch);
	g_autofree char *path = g_build_filename(ring, name, NULL);
	g_autofree char *text = NULL;
	g_autoptr(GError) failure = NULL;
	gsize size;

	if (!g_file_get_contents(path, &text, &size, &failure))
		return error_new("%s", failure->message);

	struct error *err = manifest_parse((struct bytes){ (uint8_t *)text, size }, out);

	if (!err)
		(*out)->end_tsc = 0; /* the chunks say where it ends */
	return error_context(err, "%s", path);
}

/* A recorder that failed to start leaves an epoch without a manifest. */
static GArray *recorded_epochs(int ring_fd)
{
	GArray *epochs = folder_numbers(ring_fd, ".", EPOCH_PREFIX);

	for (size_t i = epochs->len; i-- > 0;) {
		g_autofree char *path = epoch_manifest_path(g_array_index(epochs, uint64_t, i));

		if (faccessat(ring_fd, path, F_OK, 0) < 0 && errno == ENOENT)
			g_array_remove_index(epochs, i);
	}
	return epochs;
}

static struct error *epoch_choose(int ring_fd, const Options *options, uint64_t *out)
{
	g_autoptr(GArray) epochs = recorded_epochs(ring_fd);
	g_autoptr(GString) list = g_string_new(NULL);

	if (!epochs->len)
		return error_new("%s holds no recording", options->operands[0]);
	*out = 0;
	for (size_t i = 0; i < epochs->len; i++) {
		uint64_t epoch = g_array_index(epochs, uint64_t, i);

		g_string_append_printf(list, "%s%" PRIu64, i ? ", " : "", epoch);
		if (!options->epoch || options->epoch == epoch)
			*out = epoch;
	}
	if (!*out)
		return error_remedy(error_new("the ring has no epoch %" PRIu64, options->epoch), "it has %s",
				    list->str);
	if (epochs->len > 1 && !options->epoch)
		log_line("taking the newest of the epochs %s; --epoch takes another", list->str);
	return NULL;
}

struct error *pack_main(const Options *options)
{
	const char *ring = options->operands[0];
	g_autoptr(Manifest) description = NULL;
	g_autoptr(Excerpt) excerpt = NULL;
	g_autoptr(Output) output = NULL;
	AUTO_FD ring_fd = -1;
	uint64_t epoch = 0;
	struct error *err = folder_lock(ring, "ring", &ring_fd);

	if (err)
		return err->code == EWOULDBLOCK
			       ? error_remedy(err, "ask it for a bundle with flightpt-rec snap")
			       : err;
	err = epoch_choose(ring_fd, options, &epoch) ?: description_read(ring, epoch, &description);
	if (err)
		return err;

	Pin *pin = pin_new(ring_fd, epoch);

	pin_gather(pin);
	excerpt = excerpt_new(pin);
	err = error_context(excerpt_select(excerpt, description, options->last_ns), "%s", ring);
	/* With its files open, a recorder may have the ring again. */
	fd_clear(&ring_fd);
	return err ?: output_open(options->output, &output)
		   ?: output_save(output, excerpt, tsc_seconds(&description->tsc, description->start_tsc, description->end_tsc));
}
