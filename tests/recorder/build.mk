# Second builds of the same sources, which a test can tell from the first by their names and their code.
TEST_PROGRAMS += $(PROGRAMS)/subject-O0 $(PROGRAMS)/libplug-O0.so
$(PROGRAMS)/subject-O0: PROGRAM_FLAGS := -DSTEP=other_step
$(PROGRAMS)/libplug-O0.so: tests/programs/libplug.c
	@mkdir -p $(@D)
	$(CC) -O0 -g -shared -fPIC -Wl,--build-id -DINNER=plug_second -DCALLS=5 $< -o $@

# The recorder and the decoder are never linked together.
$(BUILD)/tests/unit/recorder_%: $(BUILD)/obj/tests/unit/recorder_%.o $(RECORDER_OBJECTS) $(BUNDLE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(RECORDER_LIBS) $(BUNDLE_LIBS) -o $@
