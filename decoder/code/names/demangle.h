/* C++ and Rust symbols as their programmers would write them. Any thread. */
#pragma once

enum demangle_style {
	DEMANGLE_FULL, /* "int shapes::area<int>(int) [clone .cold]" */
	DEMANGLE_BARE, /* "shapes::area<int>" */
};

/* A copy of `symbol` if it is not mangled, or would grow beyond 64 KB. Free it with g_free(). */
char *demangle(const char *symbol, enum demangle_style style);
