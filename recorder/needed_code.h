/* Works out from a bundle's sideband which contents it needs: the code of the processes that ran. */
#pragma once

#include "bundle/record.h"

typedef struct NeededCode NeededCode;

NeededCode *needed_code_new(void);
void needed_code_free(NeededCode *needed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NeededCode, needed_code_free)

/* Takes any chunk of the bundle; those of state in their order. */
void needed_code_read(NeededCode *needed, int fd, const struct chunk *chunk);

/* An array of struct content_id, each once. */
GArray *needed_code_contents(NeededCode *needed);
