/*
 * perf.data and LLDB's descriptions. The input lies in the current folder, beside the files that the seeds
 * name. Whatever imports must give a sound bundle.
 */
#include "decoder/formats/import/import.h"

#include "bundle/bundle.h"
#include "tools/fuzz/harness.h"

#define INPUT_NAME "input"
#define BUNDLE_NAME "output.fpt"

static void check_bundle(void)
{
	g_autoptr(Bundle) bundle = NULL;

	must(bundle_open(BUNDLE_NAME, &bundle));
	bundle_check(bundle);

	g_auto(GStrv) damage = bundle_damage(bundle);

	must(*damage ? error_new("%s", *damage) : NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Draft) draft = draft_new(NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct import import = { .draft = draft, .sysroot = ".", .notes = notes };

	if (!g_file_set_contents_full(INPUT_NAME, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
				      0600, NULL))
		g_error("cannot write the input");

	struct error *err = import_trace(&import, INPUT_NAME) ?: draft_save(draft, BUNDLE_NAME);

	if (!err)
		check_bundle();
	error_free(err);
	return 0;
}
