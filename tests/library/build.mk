# These are built as a user would build them: in plain C, and with only what pkg-config gives.
USERS := $(BUILD)/tests/library
TEST_PROGRAMS += $(USERS)/drive $(USERS)/example $(USERS)/example-static
$(BUILD)/tidy/tests/library/%: TIDY_FLAGS += -Idecoder/library
LIBRARY_FILES := $(addprefix $(BUILD)/,libflightpt.so libflightpt.a flightpt.pc include/flightpt.h)
USER_CC = $(LINK) -std=c99 -pedantic -Wall -Wextra -Werror -Wl,-rpath,$(abspath $(BUILD))
user_flags = $$(PKG_CONFIG_PATH=$(BUILD) pkg-config $(1) --cflags --libs flightpt)

$(USERS)/example.c: docs/library.md
	@mkdir -p $(@D)
	sed -n '/^```c$$/,/^```$$/{/^```/!p}' $< > $@

$(USERS)/example: $(USERS)/example.c $(LIBRARY_FILES)
	$(USER_CC) $< $(call user_flags) -o $@

$(USERS)/example-static: $(USERS)/example.c $(LIBRARY_FILES)
	$(USER_CC) $< $(BUILD)/libflightpt.a $(call user_flags,--static) -o $@

$(USERS)/drive: tests/library/drive.c $(LIBRARY_FILES)
	@mkdir -p $(@D)
	$(USER_CC) $< $(call user_flags) -o $@
