#include "recorder/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "bundle/file.h"
#include "recorder/log.h"

struct Output {
	char *name;
	PendingFile *file; /* NULL for standard output */
};

char *output_dated_name(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%S.%fZ");
	g_autofree char *host =
		g_strcanon(g_strdup(g_get_host_name()), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');

	return g_strdup_printf("flightpt-%s-%s.fpt", host, time);
}

char *output_name_beside(const char *path)
{
	g_autofree char *name = output_dated_name();
	bool is_file = strcmp(path, "-") != 0 &&
		       (!g_file_test(path, G_FILE_TEST_EXISTS) || g_file_test(path, G_FILE_TEST_IS_REGULAR));
	g_autofree char *folder = g_path_get_dirname(is_file ? path : "");

	return g_build_filename(folder, name, NULL);
}

struct error *output_open(const char *path, Output **out)
{
	g_autoptr(Output) output = g_new0(Output, 1);
	bool is_standard = strcmp(path, "-") == 0;
	struct error *err = is_standard ? NULL : pending_file_open(path, &output->file);

	if (is_standard && isatty(STDOUT_FILENO))
		return error_remedy(error_new("a bundle is not for a terminal"),
				    "pipe it somewhere, or name a file");
	output->name = g_strdup(is_standard ? "standard output" : path);
	if (!err)
		*out = g_steal_pointer(&output);
	return err;
}

void output_free(Output *output)
{
	if (!output)
		return;
	pending_file_free(output->file);
	g_free(output->name);
	g_free(output);
}

int output_fd(const Output *output)
{
	return output->file ? pending_file_fd(output->file) : STDOUT_FILENO;
}

struct error *output_commit(Output *output, double seconds)
{
	struct stat status;
	bool is_file = fstat(output_fd(output), &status) == 0 && S_ISREG(status.st_mode);
	struct error *err = output->file ? pending_file_commit(output->file) : NULL;

	if (!output->file && is_file && fsync(STDOUT_FILENO) < 0)
		return error_errno(errno, "cannot write to standard output");
	if (err)
		return err;

	g_autofree char *size = is_file ? g_format_size_full(status.st_size, G_FORMAT_SIZE_IEC_UNITS) : NULL;

	log_line("wrote %.3f s to %s%s%s", seconds, output->name, size ? ", " : "", size ?: "");
	return NULL;
}

struct error *output_save(Output *output, Excerpt *excerpt, double seconds)
{
	return error_context(excerpt_write(excerpt, output_fd(output)), "%s", output->name)
		       ?: output_commit(output, seconds);
}
