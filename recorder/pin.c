#include "recorder/pin.h"

#include <fcntl.h>
#include <string.h>

#include "recorder/descriptor.h"
#include "recorder/folder.h"
#include "recorder/ring_layout.h"

struct Pin {
	int ring_fd;
	uint64_t epoch;
	char *epoch_prefix, *state_name;
	GMutex lock;
	GTree *fds; /* by path, with numbers in their order */
	bool has_trace;
	struct error *err;
};

static int path_compare(const void *a, const void *b, void *)
{
	return strverscmp(a, b);
}

static void fd_free(void *fd)
{
	fd_clear(fd);
	g_free(fd);
}

Pin *pin_new(int ring_fd, uint64_t epoch)
{
	g_autofree char *folder = epoch_path(epoch);
	Pin *pin = g_new(Pin, 1);

	*pin = (Pin){ ring_fd, epoch, g_strconcat(folder, "/" SPAN_PREFIX, NULL),
		      stream_file_name(STREAM_STATE, 0),
		      .fds = g_tree_new_full(path_compare, NULL, g_free, fd_free) };
	return pin;
}

void pin_free(Pin *pin)
{
	if (!pin)
		return;
	g_tree_unref(pin->fds);
	error_free(pin->err);
	g_free(pin->epoch_prefix);
	g_free(pin->state_name);
	g_free(pin);
}

static bool is_wanted(const Pin *pin, const char *path)
{
	if (g_str_has_prefix(path, pin->epoch_prefix))
		return !pin->has_trace || g_str_has_suffix(path, pin->state_name);
	return g_str_has_prefix(path, RING_CODE_FOLDER "/") && g_str_has_suffix(path, RING_FILE_SUFFIX);
}

void pin_rescue(Pin *pin, const char *path)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pin->lock);

	if (pin->err || !is_wanted(pin, path) || g_tree_lookup(pin->fds, path))
		return;

	int fd = openat(pin->ring_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0)
		g_tree_insert(pin->fds, g_strdup(path), g_memdup2(&fd, sizeof(fd)));
	else if (errno != ENOENT)
		pin->err = error_errno(errno, "cannot open %s", path);
}

static void folder_gather(Pin *pin, const char *folder)
{
	g_auto(GStrv) names = folder_names(pin->ring_fd, folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);

		pin_rescue(pin, path);
	}
}

static bool has_state(const Pin *pin, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, pin->state_name, NULL);

	return faccessat(pin->ring_fd, path, F_OK, 0) == 0 || errno != ENOENT;
}

void pin_gather(Pin *pin)
{
	g_autofree char *epoch = epoch_path(pin->epoch);
	g_autoptr(GArray) spans = folder_numbers(pin->ring_fd, epoch, SPAN_PREFIX);
	bool has_begun = false;

	for (size_t i = 0; i < spans->len; i++) {
		g_autofree char *folder = span_path(pin->epoch, g_array_index(spans, uint64_t, i));

		/* A first span without its state is being deleted, or was when its recorder died. */
		has_begun = has_begun || has_state(pin, folder);
		if (has_begun)
			folder_gather(pin, folder);
	}
	folder_gather(pin, RING_CODE_FOLDER);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pin->lock);

	pin->has_trace = true;
}

struct error *pin_check(Pin *pin)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pin->lock);

	return g_steal_pointer(&pin->err);
}

GArray *pin_stream_fds(const Pin *pin)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));

	for (GTreeNode *node = g_tree_node_first(pin->fds); node; node = g_tree_node_next(node))
		if (g_str_has_prefix(g_tree_node_key(node), pin->epoch_prefix))
			g_array_append_vals(fds, g_tree_node_value(node), 1);
	return fds;
}

int pin_content_fd(const Pin *pin, struct content_id id)
{
	g_autofree char *path = content_path(id);
	const int *fd = g_tree_lookup(pin->fds, path);

	return fd ? *fd : -1;
}
