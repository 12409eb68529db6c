#include "decoder/formats/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct error *spool_open(int *out_fd)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "flightpt.XXXXXX", NULL);

	*out_fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	if (*out_fd < 0)
		return spool_explain(error_errno(errno, "cannot create it"));
	unlink(path);
	return NULL;
}

struct error *spool_explain(struct error *err)
{
	return error_remedy(error_context(err, "a temporary file in %s", g_get_tmp_dir()),
			    "set TMPDIR to a folder with room for the trace");
}
