/* Binary search for a boundary, which bsearch() cannot give, and the comparison that sorts for it. */
#pragma once

#include <stddef.h>

/* The least `i` below `count` for which `condition` holds, or `count`. Once true it must stay true. */
#define FIRST_WHERE(i, count, condition)                      \
	({                                                    \
		size_t low_ = 0, high_ = (count);             \
		while (low_ < high_) {                        \
			size_t i = low_ + (high_ - low_) / 2; \
			if (condition)                        \
				high_ = i;                    \
			else                                  \
				low_ = (i) + 1;               \
		}                                             \
		low_;                                         \
	})

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
