# Without start files, nothing but the plugin lies near its address.
$(PROGRAMS)/libplugin-a.so $(PROGRAMS)/libplugin-b.so: PROGRAM_FLAGS := -nostartfiles
# The kernel wants all of a bpf_attr zeroed, not only the member that is used.
$(PROGRAMS)/load-bpf: PROGRAM_FLAGS := -fzero-init-padding-bits=unions

test-build: demo-build
