# Everything but the command line is libflightpt.
LIBRARY_SOURCES := $(filter-out decoder/cli/%,$(wildcard decoder/*/*.c decoder/*/*/*.c))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))
LIBRARY_LIBS := -lipt -lZydis -ldw -lelf -liberty

.PHONY: decoder
all: decoder
decoder: $(BUILD)/flightpt

$(BUILD)/flightpt: $(call objects,decoder/cli/*.c) $(LIBRARY_OBJECTS) $(BUNDLE_OBJECTS)
	$(LINK) $^ $(LIBRARY_LIBS) $(BUNDLE_LIBS) -o $@

# Joining neighbouring fields into vectors makes the stack pass wait for its own stores.
$(call objects,decoder/flow/*.c decoder/threads/stack/*.c decoder/analysis/*.c decoder/formats/export/flames.c): \
	PROJECT_CFLAGS += -fno-tree-slp-vectorize

include decoder/library.mk
