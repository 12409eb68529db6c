/* Functions as other commands use them: their flags, their identity, and the search by name. */
#include "tests/unit/support/scene.h"

#include <fcntl.h>

#include "decoder/code/names/elf_file.h"
#include "decoder/code/names/table.h"

#define BASE 0x10000000
#define KERNEL 0xffffffff81000000
#define IMAGE_STRIDE 0x1000000

typedef struct {
	Scene *scene;
	Trace *trace;
	Symbols *symbols;
} World;

static void world_clear(World *world)
{
	symbols_free(world->symbols);
	scene_free(world->scene);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(World, world_clear)

static World world_open(Scene *scene)
{
	Trace *trace = scene_open(scene);

	return (World){ scene, trace, symbols_new(trace->images, trace->state, NULL) };
}

static char *program_path(const char *name)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(self);

	return g_build_filename(folder, "../programs", name, NULL);
}

static GByteArray *read_program(const char *name)
{
	g_autofree char *path = program_path(name);
	char *bytes;
	size_t size;

	assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	return g_byte_array_new_take((uint8_t *)bytes, size);
}

static void map_image(Scene *scene, int32_t pid, uint64_t address, struct image_record image,
		      struct bytes bytes)
{
	image.id = ++scene->images;
	image.content = draft_add_content(scene->draft, bytes);
	draft_add_state(scene->draft, &(struct record){ RECORD_IMAGE, 0, .image = image });
	draft_add_state(scene->draft,
			&(struct record){ RECORD_MAP, 0, .map = { pid, address, bytes.size, 0, image.id } });
}

static void map_elf(Scene *scene, uint64_t address, const char *path, const GByteArray *file)
{
	map_image(scene, SCENE_PID, address, (struct image_record){ .kind = IMAGE_ELF, .path = path },
		  (struct bytes){ file->data, file->len });
}

static World world_of(const char *name)
{
	Scene *scene = scene_with_code("90");
	g_autoptr(GByteArray) file = read_program(name);

	map_elf(scene, BASE, name, file);
	return world_open(scene);
}

static struct mapping mapping_at(const World *world, uint64_t ip)
{
	return trace_mapping(world->trace, tasks_find(world->trace->tasks, 0, SCENE_PID, SCENE_PID, 50), ip,
			     50);
}

static const struct function *function_at(const World *world, uint64_t ip)
{
	struct mapping mapping = mapping_at(world, ip);

	return symbols_function(world->symbols, &mapping, ip);
}

static const struct function *the_function(const World *world, const char *text)
{
	g_autoptr(GPtrArray) found = NULL;

	assert_null(symbols_search(world->symbols, text, &found));
	assert_int_equal(found->len, 1);
	return found->pdata[0];
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `expected` is the names that were found, sorted and joined by "; ", or the remedy. */
static void expect_search(const World *world, const char *text, const char *expected)
{
	g_autoptr(GPtrArray) found = NULL, names = g_ptr_array_new();
	struct error *err = symbols_search(world->symbols, text, &found);

	for (size_t i = 0; !err && i < found->len; i++)
		g_ptr_array_add(names, (char *)function_name(found->pdata[i]));
	g_ptr_array_sort(names, compare_texts);
	g_ptr_array_add(names, NULL);

	g_autofree char *answer = err ? g_strdup(err->remedy) : g_strjoinv("; ", (char **)names->pdata);

	error_free(err);
	assert_string_equal(answer, expected);
}

static void c_functions_are_found_as_people_type_them(void **)
{
	g_auto(World) world = world_of("named");

	expect_search(&world, " main\n", "main");
	expect_search(&world, "has_cold_part", "has_cold_part");
	expect_search(&world, "gets_cloned", "gets_cloned.constprop.0");
	expect_search(&world, "puts@plt", "puts@plt");
	expect_search(&world, "parser::parse", "demo::parser::parse");
	expect_search(&world, "scan", "demo::lexer::scan");
	expect_search(&world, "has_clod_part", "did you mean \"has_cold_part\"?");
	expect_search(&world, "Main", "did you mean \"main\"?");
	assert_ptr_equal(the_function(&world, "__holds"), the_function(&world, "holds_inlines"));
}

static void cxx_functions_are_found_with_or_without_their_trimmings(void **)
{
	g_auto(World) world = world_of("named-cxx");

	expect_search(&world, "scale", "scale(int)");
	expect_search(&world, "shapes::scale", "shapes::scale(double); shapes::scale(int)");
	expect_search(&world, "shapes::scale( double )", "shapes::scale(double)");
	expect_search(&world, "_ZN6shapes5scaleEi", "shapes::scale(int)");
	expect_search(&world, "area", "shapes::Square::area() const");
	expect_search(&world, "shapes::Square::area() const", "shapes::Square::area() const");
	expect_search(&world, "Square::Square", "shapes::Square::Square(int)");
	expect_search(&world, "Square::operator<", "shapes::Square::operator<(shapes::Square const&) const");
	expect_search(&world, "twice", "double shapes::twice<double>(double); int shapes::twice<int>(int)");
	expect_search(&world, "shapes::twice<int>", "int shapes::twice<int>(int)");
	expect_search(&world, "shapes::twice<int>(int)", "int shapes::twice<int>(int)");
	expect_search(&world, "int shapes::twice<int>(int)", "int shapes::twice<int>(int)");
	expect_search(&world, "shapes::label", "shapes::label[abi:cxx11](int)");
	expect_search(&world, "Square::aera", "did you mean \"Square::area\"?");
}

static unsigned int line_of(const char *words)
{
	g_autofree char *text = NULL;
	unsigned int line = 1;

	assert_true(g_file_get_contents("tests/programs/named.c", &text, NULL, NULL));
	for (const char *at = text; at < strstr(text, words); at++)
		line += *at == '\n';
	return line;
}

static void a_line_or_an_offset_names_the_function_that_holds_it(void **)
{
	g_auto(World) world = world_of("named");
	const struct function *parent = the_function(&world, "has_cold_part");
	g_autofree char *inlined = g_strdup_printf("named.c:%u", line_of("the inlined line"));
	g_autofree char *cold = g_strdup_printf("programs/named.c:%u", line_of("is too long"));
	g_autofree char *inside = g_strdup_printf("named+%#x", (unsigned int)parent->offset + 3);
	GPtrArray *found = NULL;
	struct error *err = symbols_search(world.symbols, "amed.c:12", &found);

	assert_ptr_equal(the_function(&world, inlined), the_function(&world, "holds_inlines"));
	assert_ptr_equal(the_function(&world, cold), parent);
	assert_ptr_equal(the_function(&world, inside), parent);
	assert_non_null(strstr(err->message, "amed.c:12"));
	error_free(err);
}

static void cold_parts_and_plt_entries_are_marked(void **)
{
	g_auto(World) world = world_of("named");
	const struct function *cold = the_function(&world, "has_cold_part.cold");

	assert_int_equal(cold->flags, FUNCTION_COLD);
	assert_ptr_equal(cold->parent, the_function(&world, "has_cold_part"));
	assert_int_equal(cold->parent->flags, 0);
	assert_int_equal(the_function(&world, "puts@plt")->flags, FUNCTION_PLT);
}

static void hide_section(GByteArray *file, const char *name)
{
	for (uint8_t *at; (at = memmem(file->data, file->len, name, strlen(name) + 1));)
		*at = '_';
}

static void unwind_information_tells_a_stripped_cold_part(void **)
{
	g_auto(World) named = world_of("named");
	g_autoptr(GByteArray) file = read_program("named");
	Scene *scene = scene_with_code("90");

	hide_section(file, ".symtab");
	map_elf(scene, BASE, "bare", file);

	g_auto(World) bare = world_open(scene);
	const struct function *cold = the_function(&named, "has_cold_part.cold");

	assert_int_equal(function_at(&bare, BASE + cold->offset)->flags, FUNCTION_COLD | FUNCTION_UNNAMED);
	assert_int_equal(function_at(&bare, BASE + cold->parent->offset)->flags, FUNCTION_UNNAMED);
	assert_int_equal(function_at(&bare, BASE + the_function(&named, "bare_assembly")->offset)->flags,
			 FUNCTION_UNNAMED | FUNCTION_UNBOUNDED);
}

static void copies_of_a_file_share_their_functions(void **)
{
	g_autoptr(GByteArray) file = read_program("named");
	Scene *scene = scene_with_code("90");

	map_elf(scene, BASE, "/z/second", file);
	map_elf(scene, BASE + IMAGE_STRIDE, "/a/first", file);

	g_auto(World) world = world_open(scene);
	const struct function *function = the_function(&world, "main");

	assert_ptr_equal(function_at(&world, BASE + function->offset + 1), function);
	assert_ptr_equal(function_at(&world, BASE + IMAGE_STRIDE + function->offset), function);
	assert_string_equal(function_file(function), "first");
	assert_true(function->index < symbols_count(world.symbols));
}

static void add_code(Scene *scene, int32_t pid, uint64_t address, const char *name)
{
	struct code_record code = { pid, address, name, { (const uint8_t *)"\x90\x90\xc3", 3 } };

	draft_add_state(scene->draft, &(struct record){ RECORD_CODE, 10, .code = code });
}

static World world_with_kernel(void)
{
	static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
				       "ffffffff81000000 T _stext\n"
				       "ffffffff81000000 T __sched_text_start\n"
				       "ffffffff81000000 t __schedule\n"
				       "ffffffff81000020 T __x86_indirect_thunk_array\n"
				       "ffffffff81000020 T __x86_indirect_thunk_rax\n"
				       "ffffffff81000040 T __x86_return_thunk\n"
				       "ffffffff81000050 d not_code\n"
				       "ffffffff81000060 t __schedule.cold\n"
				       "ffffffff82000010 t dummy_xmit\t[dummy]\n"
				       "ffffffff82000000 t dummy_setup\t[dummy]";
	static const uint8_t text[0x80] = { 0x90 };
	Scene *scene = scene_with_code("90");
	struct image_record image = { .kind = IMAGE_MEMORY, .path = "[kernel]" };

	image.symbols = draft_add_content(scene->draft,
					  (struct bytes){ (const uint8_t *)kallsyms, strlen(kallsyms) });
	map_image(scene, PID_KERNEL, KERNEL, image, (struct bytes){ text, sizeof(text) });
	image.path = "[dummy]";
	map_image(scene, PID_KERNEL, KERNEL + IMAGE_STRIDE, image, (struct bytes){ text, sizeof(text) });
	add_code(scene, PID_KERNEL, KERNEL + 5, "");
	add_code(scene, PID_KERNEL, KERNEL + 2 * IMAGE_STRIDE, "bpf_prog_6deef7357e7b4530_filter");
	add_code(scene, SCENE_PID, BASE, "LazyCompile:~fib /app/fib.js:3");
	return world_open(scene);
}

static void the_kernel_is_named_from_kallsyms(void **)
{
	g_auto(World) world = world_with_kernel();
	const struct function *schedule = function_at(&world, KERNEL),
			      *xmit = function_at(&world, KERNEL + IMAGE_STRIDE + 0x7f);

	assert_string_equal(function_name(schedule), "__schedule");
	assert_int_equal(schedule->size_bytes, 0x20);
	assert_ptr_equal(function_at(&world, KERNEL + 6), schedule);
	assert_ptr_equal(function_at(&world, KERNEL + 0x61)->parent, schedule);
	assert_string_equal(function_name(function_at(&world, KERNEL + 0x21)), "__x86_indirect_thunk_rax");
	assert_int_equal(function_at(&world, KERNEL + 0x21)->flags, FUNCTION_KERNEL | FUNCTION_RETPOLINE);
	assert_int_equal(function_at(&world, KERNEL + 0x51)->flags, FUNCTION_KERNEL | FUNCTION_RETURN_THUNK);
	assert_string_equal(function_file(xmit), "[dummy]");
	assert_ptr_equal(the_function(&world, "dummy_xmit"), xmit);
}

/* A program stands in for vmlinux: its text is the kernel's, at another address than it was linked for. */
static void a_moved_kernel_gets_its_lines_from_a_debug_file(void **)
{
	static const char kallsyms[] = "ffffffff81000000 T _stext\n";
	g_auto(World) named = world_of("named");
	g_autofree char *path = program_path("named");
	g_autoptr(ElfFile) vmlinux = elf_file_take(open(path, O_RDONLY));
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct image_record image = { .kind = IMAGE_MEMORY,
				      .path = "[kernel]",
				      .build_id = elf_file_build_id(vmlinux) };
	Scene *scene = scene_with_code("90");
	struct section text;

	assert_true(elf_file_find(vmlinux, ".text", &text));
	image.symbols = draft_add_content(scene->draft,
					  (struct bytes){ (const uint8_t *)kallsyms, strlen(kallsyms) });
	map_image(scene, PID_KERNEL, KERNEL, image, elf_file_bytes(vmlinux, &text));
	g_ptr_array_add(folders, path);

	g_auto(World) world = world_open(scene);
	g_autoptr(Symbols) symbols = symbols_new(world.trace->images, world.trace->state, folders);
	uint64_t ip = KERNEL + the_function(&named, "complain")->offset - text.header.sh_offset;
	struct mapping mapping = mapping_at(&world, ip);

	symbols_source(symbols, &mapping, ip, frames);
	assert_int_equal(frames->len, 1);
	assert_string_equal(g_array_index(frames, struct source_frame, 0).function, "complain");
	assert_int_equal(g_array_index(frames, struct source_frame, 0).line, line_of("fputs(text"));
}

static void generated_code_has_the_name_that_it_came_with(void **)
{
	g_auto(World) world = world_with_kernel();
	const struct function *bpf = function_at(&world, KERNEL + 2 * IMAGE_STRIDE + 1),
			      *jit = function_at(&world, BASE + 2);

	assert_string_equal(function_name(bpf), "bpf_prog_6deef7357e7b4530_filter");
	assert_string_equal(function_file(bpf), "[bpf]");
	assert_string_equal(function_file(jit), "[jit]");
	assert_ptr_equal(the_function(&world, "LazyCompile:~fib /app/fib.js:3"), jit);
	assert_string_equal(function_name(function_at(&world, 0x5000)), "[unknown]+0x5000");
}

/* The headers are at the two ends of the file. */
static void damage(GByteArray *file, GRand *random)
{
	for (int hits = g_rand_int_range(random, 1, 40); hits; hits--) {
		int at = g_rand_int_range(random, 0, g_rand_boolean(random) ? (int)file->len : 2000);

		file->data[g_rand_boolean(random) ? at : (int)file->len - 1 - at] =
			g_rand_boolean(random) ? 0xff : g_rand_int(random);
	}
	if (g_rand_int_range(random, 0, 10) == 0)
		g_byte_array_set_size(file, g_rand_int_range(random, 0x1400, file->len));
}

static void a_damaged_file_still_gives_a_function_that_holds_each_address(void **)
{
	enum {
		COPIES = 400,
		TEXT_START = 0x1000,
		TEXT_END = 0x1400
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	Scene *scene = scene_with_code("90");
	g_autoptr(GPtrArray) found = NULL;
	size_t lines = 0;

	for (uint64_t copy = 0; copy < COPIES; copy++) {
		g_autoptr(GByteArray) file = read_program("named");

		damage(file, random);
		map_elf(scene, BASE + copy * IMAGE_STRIDE, "damaged", file);
	}

	g_auto(World) world = world_open(scene);

	for (uint64_t copy = 0; copy < COPIES; copy++) {
		for (uint64_t offset = TEXT_START; offset < TEXT_END; offset += 7) {
			uint64_t ip = BASE + copy * IMAGE_STRIDE + offset;
			struct mapping mapping = mapping_at(&world, ip);
			const struct function *function = symbols_function(world.symbols, &mapping, ip);

			assert_true(*function_name(function));
			assert_true(offset - function->offset < function->size_bytes);
			symbols_source(world.symbols, &mapping, ip, frames);
			lines += frames->len;
		}
	}
	assert_true(lines > 0);
	assert_null(symbols_search(world.symbols, "named.c:20", &found));
}

/* The symbols come out of order, with addresses that differ in every digit of the sort. */
static void a_symbol_with_another_inside_is_not_solid(void **)
{
	const uint64_t high = 0xffff812345678000;
	const struct symbol symbols[] = {
		{ .address = high + 0x100, .end = high + 0x110, .name = "last", .name_bytes = 4 },
		{ .address = high + 0x20, .end = high + 0x30, .name = "inner", .name_bytes = 5 },
		{ .address = 0x7fffff, .end = 0x800010, .name = "low", .name_bytes = 3 },
		{ .address = high, .end = high + 0x100, .name = "outer", .name_bytes = 5 },
	};
	g_autoptr(GArray) table = g_array_append_vals(table_new(), symbols, G_N_ELEMENTS(symbols));

	table_finish(table);
	for (const struct symbol *symbol = symbols; symbol < symbols + G_N_ELEMENTS(symbols); symbol++) {
		const struct symbol *found = table_find(table, symbol->end - 1);

		assert_ptr_equal(found->name, symbol->name);
		assert_int_equal(table_is_solid(table, found), symbol->address != high);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c_functions_are_found_as_people_type_them),
		cmocka_unit_test(cxx_functions_are_found_with_or_without_their_trimmings),
		cmocka_unit_test(a_line_or_an_offset_names_the_function_that_holds_it),
		cmocka_unit_test(cold_parts_and_plt_entries_are_marked),
		cmocka_unit_test(unwind_information_tells_a_stripped_cold_part),
		cmocka_unit_test(copies_of_a_file_share_their_functions),
		cmocka_unit_test(the_kernel_is_named_from_kallsyms),
		cmocka_unit_test(a_moved_kernel_gets_its_lines_from_a_debug_file),
		cmocka_unit_test(generated_code_has_the_name_that_it_came_with),
		cmocka_unit_test(a_damaged_file_still_gives_a_function_that_holds_each_address),
		cmocka_unit_test(a_symbol_with_another_inside_is_not_solid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
