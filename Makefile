# Each folder says how it is built in its own build.mk; this file holds what they share.
VERSION := 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g

ifeq ($(origin CC),default)
CC := gcc
ifneq ($(shell test "$$(gcc -dumpversion | cut -d. -f1)" -ge 16 && echo yes),yes)
$(error flightpt needs GCC 16 or later as gcc, or named with CC= and CXX=)
endif
endif

ifdef SANITIZE
SANITIZE_FLAGS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

# Lazy, so that a target which installs the libraries can run before they are there.
system_includes = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(1)))
PROJECT_CPPFLAGS = -I. -I$(BUILD) -D_GNU_SOURCE -DFLIGHTPT_VERSION='"$(VERSION)"' \
	$(call system_includes,glib-2.0) $(CPPFLAGS)
PROJECT_CFLAGS = -std=gnu23 -Wall -Wextra -Werror -pthread -fPIC -fvisibility=hidden $(SANITIZE_FLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed,--build-id

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard bundle/build.mk recorder/build.mk decoder/build.mk tools/build.mk tools/*/build.mk tests/build.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
