BPF_CC ?= clang-22
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)

# All but main(), so that tests and benchmarks can link it.
RECORDER_OBJECTS := $(filter-out %/main.o,$(call objects,recorder/*.c))
RECORDER_LIBS := -lbpf -lelf -lsystemd
BPF_SKELETON := $(BUILD)/bpf/recorder.skel.h

all: $(BUILD)/flightpt-rec

# The shared libarchive maps 35 MB of XML and Unicode libraries, which every bundle would then carry.
# The linker drops the formats that need them, but asks for zlib and liblzma before it does.
$(BUILD)/flightpt-rec: $(BUILD)/obj/recorder/main.o $(RECORDER_OBJECTS) \
		$(filter-out %/bundle.o %/tar_index.o,$(BUNDLE_OBJECTS))
	$(LINK) -Wl,--gc-sections,--export-dynamic-symbol=flightpt_self_test_step $^ $(RECORDER_LIBS) $(patsubst -larchive,-l:libarchive.a,$(BUNDLE_LIBS)) -lz -llzma -o $@

$(BUILD)/bpf/recorder.bpf.o: bpf/recorder.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	$(BPF_CC) -std=gnu23 -target bpf -mcpu=v3 -D__TARGET_ARCH_x86 -I. -idirafter /usr/include/x86_64-linux-gnu \
		-O2 -g -Wall -Werror -c $< -o $@

$(BPF_SKELETON): $(BUILD)/bpf/recorder.bpf.o
	$(BPFTOOL) gen skeleton $< name recorder_bpf > $@

$(BUILD)/obj/recorder/probes.o $(BUILD)/tidy/recorder/probes.c.ok: $(BPF_SKELETON)
