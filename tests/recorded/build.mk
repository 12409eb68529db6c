# Without start files, nothing but the plugin lies near its address.
$(PROGRAMS)/libplugin-a.so $(PROGRAMS)/libplugin-b.so: PROGRAM_FLAGS := -nostartfiles

test-build: demo-build
