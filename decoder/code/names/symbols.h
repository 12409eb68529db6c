/*
 * The functions in a bundle's code. Each image's table is read when it is first asked about. Any thread may
 * ask, and all answers live as long as the Symbols and do not depend on the order of the questions.
 */
#pragma once

#include "decoder/code/space.h"

typedef struct Symbols Symbols;

enum function_flag {
	FUNCTION_UNNAMED = 1 << 0, /* no symbol: it is called "file+0x1a30" */
	/* Nothing says where it starts or ends. It is just the address that was asked about, so the next
	 * instruction is in another: take the target of a call as its start, and ignore jumps. */
	FUNCTION_UNBOUNDED = 1 << 1,
	FUNCTION_PLT = 1 << 2, /* "puts@plt", or the lazy binder's stub at the start of the table */
	FUNCTION_COLD = 1 << 3, /* a part that the compiler split off, entered and left by jumps */
	FUNCTION_RETPOLINE = 1 << 4, /* __x86_indirect_thunk_rax and the like */
	FUNCTION_RETURN_THUNK = 1 << 5, /* __x86_return_thunk and the like */
	FUNCTION_KERNEL = 1 << 6, /* named by the kernel's symbol table */
};

/* There is one object per function and content, whichever process maps it: compare the pointers. */
struct function {
	uint32_t index; /* dense, for tables. It can depend on the number of workers: never print or sort by
			   it */
	uint32_t flags;
	const struct image
		*image; /* of those with this content, the first by path; NULL outside all mappings */
	uint64_t offset, size_bytes; /* in the image; it starts at the address `named_bias + offset` */
	bool solid; /* no other function lies within those bytes */
	const struct function *parent; /* of a cold part, where known; otherwise NULL */
	const char *symbol; /* as the linker knows it; NULL if unnamed */
	_Atomic(char *) name; /* see function_name() */
};

/*
 * `records` are the struct record of the state stream; they and `images` must outlive the result.
 * `debug_dirs` holds folders to search for debug files, and may be NULL.
 */
Symbols *symbols_new(Images *images, const GArray *records, const GPtrArray *debug_dirs);
void symbols_free(Symbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbols, symbols_free)

/* Fails if one of them cannot be read, which symbols_new() would pass over in silence. */
[[nodiscard]] struct error *debug_dirs_check(const GPtrArray *debug_dirs);

/* The function that holds `ip`; never NULL. It takes a lock and a search, so cache it by node or address. */
const struct function *symbols_function(Symbols *symbols, const struct mapping *mapping, uint64_t ip);

/* Whether symbols_function() is sure to give it for `ip`, in a mapping with the image that it came from. */
static inline bool function_covers(const struct function *function, const struct mapping *mapping,
				   uint64_t ip)
{
	return function->solid && ip - mapping->named_bias - function->offset < function->size_bytes;
}

/* Above every index given out so far. */
uint32_t symbols_count(const Symbols *symbols);

/* Demangled, with a C++ function's parameters. Never NULL; not yet printable. */
const char *function_name(const struct function *function);
/* The last part of its image's path: "libc.so.6", "[kernel]", "[jit]", "[unknown]". Not yet printable. */
const char *function_file(const struct function *function);
const char *image_file(const struct image *image);
/* A total order that is the same in every run. */
int function_compare(const struct function *a, const struct function *b);

/* Where the function starts in a mapping that holds it. */
static inline uint64_t function_ip(const struct function *function, const struct mapping *mapping)
{
	return mapping->named_bias + function->offset;
}

struct source_frame {
	const char *function; /* demangled; NULL if the debug information does not name it */
	const char *file; /* NULL if unknown */
	uint32_t line, column; /* 0 if unknown */
};

/*
 * Replaces `out` with the struct source_frame at `ip`: the innermost inlined function first, then each call
 * site, and last the function that really holds it. Empty without debug information. Slow: cache it.
 */
void symbols_source(Symbols *symbols, const struct mapping *mapping, uint64_t ip, GArray *out);

/*
 * The functions that a person means by `text`, as const struct function * in the order of
 * function_compare(). It may be a symbol or an alias of it, a demangled name with or without its parameters
 * and leading scopes, "file+0x1a30", or FILE:LINE of the source. The compiler's clones of a function, such as
 * "parse.isra.0", count; cold parts and PLT entries count only when spelled out. If there is none, the
 * error's remedy offers the nearest name. It reads every image's table.
 */
[[nodiscard]] struct error *symbols_search(Symbols *symbols, const char *as_typed, GPtrArray **out);
