# libflightpt. Both libraries are made from one object, in which only the public names are left global.
SONAME := libflightpt.so.$(firstword $(subst ., ,$(VERSION)))
PUBLIC_OBJECTS := $(call objects,decoder/library/*.c)
# libiberty has no shared form, so it goes into the object.
PUBLIC_LIBS = $(filter-out -liberty,$(LIBRARY_LIBS)) $(BUNDLE_LIBS) -pthread

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

.PHONY: library install-library
all: library
library: $(addprefix $(BUILD)/,libflightpt.so libflightpt.a flightpt.pc include/flightpt.h)

# From an archive the linker takes only what the public functions need.
$(BUILD)/obj/libflightpt.o: $(LIBRARY_OBJECTS) $(BUNDLE_OBJECTS)
	rm -f $(@:.o=-parts.a)
	$(AR) rcsT $(@:.o=-parts.a) $^
	$(CC) -r -nostdlib $(PUBLIC_OBJECTS) $(@:.o=-parts.a) -liberty -o $@
	objcopy --wildcard --keep-global-symbol='flightpt_*' $@

$(BUILD)/libflightpt.a: $(BUILD)/obj/libflightpt.o
	$(AR) rcs $@ $<

$(BUILD)/$(SONAME): $(BUILD)/obj/libflightpt.o
	$(LINK) -shared -Wl,-soname,$(SONAME) $< $(PUBLIC_LIBS) -o $@

$(BUILD)/libflightpt.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/include/flightpt.h: decoder/library/flightpt.h
	install -D -m 644 $< $@

# $(call pkg_config_file,LIBDIR,INCLUDEDIR)
pkg_config_file = sed -e 's|@LIBDIR@|$(1)|; s|@INCLUDEDIR@|$(2)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(PUBLIC_LIBS)|' \
	decoder/library/flightpt.pc.in

# This one serves the build folder as it lies.
$(BUILD)/flightpt.pc: decoder/library/flightpt.pc.in Makefile
	@mkdir -p $(@D)
	$(call pkg_config_file,$${pcfiledir},$${pcfiledir}/include) > $@

install-library: library
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR) $(BUILD)/include/flightpt.h
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(BUILD)/$(SONAME) $(BUILD)/libflightpt.a
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libflightpt.so
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig
	$(call pkg_config_file,$(LIBDIR),$(INCLUDEDIR)) > $(DESTDIR)$(LIBDIR)/pkgconfig/flightpt.pc
