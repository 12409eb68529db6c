/* What is executable in one process now, kept so that a checkpoint can say it again. */
#pragma once

#include "recorder/record_sink.h"

typedef struct AddressSpace AddressSpace;

AddressSpace *address_space_new(void);
AddressSpace *address_space_copy(const AddressSpace *space);
void address_space_free(AddressSpace *space);

/* Unless it `is_anonymous`, a mapping also replaces the code records beneath it. */
void address_space_map(AddressSpace *space, const struct map_record *map, bool is_anonymous);
void address_space_add_code(AddressSpace *space, const struct code_record *code);
void address_space_remove_code(AddressSpace *space, uint64_t start, uint64_t size_bytes);

/* Puts the mappings and then the code. */
void address_space_replay(const AddressSpace *space, int32_t pid, uint64_t tsc, struct record_sink sink);
