/* From what a person typed to the functions that they mean. */
#include "bundle/spelling.h"
#include "decoder/code/names/binary.h"
#include "decoder/code/names/demangle.h"
#include "decoder/code/names/file_line.h"

#define PLT_SUFFIX "@plt"
#define ANONYMOUS_SCOPE "(anonymousnamespace)::"

/* Only the best kind of fit that any function has counts. */
enum fit {
	FIT_NONE,
	FIT_INNER, /* "area" for shapes::area */
	FIT_WHOLE,
};

struct search {
	char *typed; /* without spaces, which people and demanglers place differently */
	char *word; /* a part of it that a mangled symbol would hold as it is */
	bool wants_plt;
	enum fit fit;
	GPtrArray *found;
};

static char *without_spaces(char *text)
{
	char *end = text;

	for (const char *at = text; *at; at++)
		if (!g_ascii_isspace(*at))
			*end++ = *at;
	*end = '\0';
	return text;
}

/* In place: "Stack<int>::push<char>" becomes "Stack::push", and "name[abi:cxx11]" becomes "name". */
static char *without_arguments(char *name)
{
	const char *keyword = strstr(name, "operator");
	char *end = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		if (at == keyword && depth == 0) {
			memmove(end, at, strlen(at) + 1);
			return name;
		}
		depth += (*at == '<' && at > name) || *at == '[';
		if (depth == 0)
			*end++ = *at;
		depth -= depth && (*at == '>' || *at == ']');
	}
	*end = '\0';
	return name;
}

static bool is_word_character(char c)
{
	return g_ascii_isalnum(c) || c == '_';
}

/* The last identifier before any parameters. Operators have none, and Rust's closures have theirs encoded. */
static char *last_word(const char *typed)
{
	g_autofree char *name = without_arguments(g_strdup(typed));
	char *end = name + strcspn(name, "({"), *start = end;

	while (start > name && is_word_character(start[-1]))
		start--;
	return g_strndup(start,
			 strstr(name, "operator") || g_str_has_prefix(name, "std::") ? 0 : end - start);
}

/* A template's return type stands before its name. */
static enum fit fit_of(const struct search *search, const char *name)
{
	g_autofree char *squeezed = without_spaces(g_strdup(name));

	if (!g_str_has_suffix(squeezed, search->typed))
		return FIT_NONE;

	size_t before = strlen(squeezed) - strlen(search->typed), at = 0;

	squeezed[before] = '\0';
	if (before == 0 || strcmp(squeezed, ANONYMOUS_SCOPE) == 0)
		return FIT_WHOLE;
	for (size_t left = before; left; at++)
		left -= !g_ascii_isspace(name[at]);
	return name[at] == ' ' || g_str_has_suffix(squeezed, "::") ? FIT_INNER : FIT_NONE;
}

/* "parse" for "parse.isra.0". A dot in other names, such as Go's "main.run", is part of them. */
static char *without_clone_suffix(const char *symbol)
{
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".lto_priv.",
						".llvm.", ".localalias", ".specialized." };
	char *name = g_strdup(symbol);

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (strstr(name, suffixes[i]))
			*strstr(name, suffixes[i]) = '\0';
	return name;
}

/* The ways to write a symbol, the shortest last. Free them with g_strfreev(). */
static char **forms_of(const struct symbol *symbol)
{
	GPtrArray *forms = g_ptr_array_new();
	char *raw = g_strndup(symbol->name, symbol->name_bytes), *plain = without_clone_suffix(raw);
	char *full = demangle(raw, DEMANGLE_FULL);
	bool is_mangled = strcmp(raw, full) != 0, is_part = strstr(raw, ".part.") || strstr(raw, ".cold");

	g_ptr_array_add(forms, raw);
	g_ptr_array_add(forms, full);
	g_ptr_array_add(forms, is_part ? g_strdup(raw) : g_strdup(plain));
	if (is_mangled && !is_part) {
		g_ptr_array_add(forms, demangle(plain, DEMANGLE_FULL));
		g_ptr_array_add(forms, demangle(plain, DEMANGLE_BARE));
		g_ptr_array_add(forms, without_arguments(demangle(plain, DEMANGLE_BARE)));
	}
	g_ptr_array_add(forms, NULL);
	g_free(plain);
	return (char **)g_ptr_array_free(forms, FALSE);
}

static bool is_candidate(const struct search *search, const struct symbol *symbol)
{
	return symbol->name_bytes && !!(symbol->flags & FUNCTION_PLT) == search->wants_plt;
}

static void consider(struct search *search, Binary *binary, const struct symbol *symbol)
{
	if (!is_candidate(search, symbol) ||
	    !memmem(symbol->name, symbol->name_bytes, search->word, strlen(search->word)))
		return;

	g_auto(GStrv) forms = forms_of(symbol);
	enum fit fit = FIT_NONE;

	for (char **form = forms; *form && fit < FIT_WHOLE; form++) {
		enum fit own = fit_of(search, *form);

		fit = MAX(fit, own);
	}

	const struct function *function =
		fit && fit >= search->fit ? binary_function_of(binary, symbol) : NULL;

	if (!function)
		return;
	if (fit > search->fit)
		g_ptr_array_set_size(search->found, 0);
	search->fit = fit;
	g_ptr_array_add(search->found, (void *)function);
}

static void search_names(struct search *search, const GPtrArray *binaries)
{
	for (size_t i = 0; i < binaries->len; i++) {
		const GArray *table = binary_table(binaries->pdata[i]);

		for (size_t j = 0; j < table->len; j++)
			consider(search, binaries->pdata[i], &g_array_index(table, struct symbol, j));
	}
}

/* "libfoo.so+0x1a30" */
static void search_offset(struct search *search, const GPtrArray *binaries, const char *text)
{
	const char *plus = g_strrstr(text, "+0x");
	uint64_t offset;

	if (!plus || !g_ascii_string_to_unsigned(plus + strlen("+0x"), 16, 0, UINT64_MAX, &offset, NULL))
		return;

	g_autofree char *file = g_strndup(text, plus - text);

	for (size_t i = 0; i < binaries->len; i++) {
		const struct image *image = binary_image(binaries->pdata[i]);

		if (strcmp(image_file(image), file) == 0 && image->content &&
		    offset < content_size(image->content))
			g_ptr_array_add(search->found, (void *)binary_function(binaries->pdata[i], offset));
	}
}

/* "parser.c:120". Returns false if the text is not of that form. */
static bool search_line(struct search *search, const GPtrArray *binaries, const char *text)
{
	uint32_t best = UINT32_MAX, line = 0;
	g_autofree char *file = file_line_split(text, &line);

	if (!file)
		return false;
	for (size_t i = 0; i < binaries->len; i++) {
		g_autoptr(GPtrArray) functions = g_ptr_array_new();
		uint32_t found = binary_functions_at(binaries->pdata[i], file, line, functions);

		if (functions->len == 0 || found > best)
			continue;
		if (found < best)
			g_ptr_array_set_size(search->found, 0);
		best = found;
		g_ptr_array_extend(search->found, functions, NULL, NULL);
	}
	return true;
}

/* Keeps its own copy of the nearest. */
static void offer(struct spelling *spelling, const char *candidate)
{
	const char *before = spelling->nearest;

	spelling_consider(spelling, candidate);
	if (spelling->nearest != before) {
		spelling->nearest = g_strdup(candidate);
		g_free((char *)before);
	}
}

/* Free it with g_free(). */
static char *nearest_name(const struct search *search, const GPtrArray *binaries)
{
	g_autofree char *name = without_arguments(g_strndup(search->typed, strcspn(search->typed, "(")));
	struct spelling spelling = spelling_of(name);

	for (size_t i = 0; i < binaries->len; i++) {
		const GArray *table = binary_table(binaries->pdata[i]);

		for (size_t j = 0; j < table->len; j++) {
			const struct symbol *symbol = &g_array_index(table, struct symbol, j);

			if (!is_candidate(search, symbol))
				continue;

			g_autofree char *raw = g_strndup(symbol->name, symbol->name_bytes),
					*plain = without_clone_suffix(raw);
			g_autofree char *bare = without_arguments(demangle(plain, DEMANGLE_BARE));

			offer(&spelling, bare);
			for (const char *scope = bare; (scope = strstr(scope, "::"));)
				offer(&spelling, scope += 2);
		}
	}
	return (char *)spelling.nearest;
}

static struct error *explain_absence(const struct search *search, const GPtrArray *binaries, const char *text)
{
	g_autofree char *nearest = nearest_name(search, binaries);
	struct error *err = error_new("there is no function \"%s\" in this bundle", text);

	if (nearest)
		return error_remedy(err, "did you mean \"%s%s\"?", nearest,
				    search->wants_plt ? PLT_SUFFIX : "");
	return error_remedy(err,
			    "`flightpt top` lists the functions that ran; a stripped file needs --debug-dir");
}

static int compare_found(const void *a, const void *b)
{
	return function_compare(*(const struct function *const *)a, *(const struct function *const *)b);
}

static void sort_and_merge(GPtrArray *functions)
{
	size_t kept = 0;

	g_ptr_array_sort(functions, compare_found);
	for (size_t i = 0; i < functions->len; i++)
		if (kept == 0 || functions->pdata[i] != functions->pdata[kept - 1])
			functions->pdata[kept++] = functions->pdata[i];
	g_ptr_array_set_size(functions, kept);
}

struct error *symbols_search(Symbols *symbols, const char *as_typed, GPtrArray **out)
{
	g_autoptr(GPtrArray) binaries = symbols_binaries(symbols), found = g_ptr_array_new();
	g_autofree char *text = g_strstrip(g_strdup(as_typed));
	bool wants_plt = g_str_has_suffix(text, PLT_SUFFIX);
	g_autofree char *name = g_strndup(text, strlen(text) - (wants_plt ? strlen(PLT_SUFFIX) : 0));
	g_autofree char *word = last_word(name);
	struct search search = {
		.typed = without_spaces(name), .word = word, .wants_plt = wants_plt, .found = found
	};

	search_offset(&search, binaries, text);
	if (found->len == 0 && *search.typed)
		search_names(&search, binaries);
	if (found->len == 0 && search_line(&search, binaries, text) && found->len == 0)
		return error_remedy(error_new("no code in this bundle is known to come from %s", text),
				    "check the file's name; lines need debug information, in the program or "
				    "under --debug-dir");
	if (found->len == 0)
		return explain_absence(&search, binaries, text);
	sort_and_merge(found);
	*out = g_steal_pointer(&found);
	return NULL;
}
