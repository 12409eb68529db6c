# Installing, and Debian packages. decoder/library.mk has PREFIX and the library's part.
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
CONFIG_FILE = $(DESTDIR)$(SYSCONFDIR)/flightpt/recorder.conf

.PHONY: install install-decoder install-recorder deb
install: install-decoder install-recorder install-library

$(BUILD)/man/%.made: $(BUILD)/% tools/package/manual.py
	rm -rf $(BUILD)/man/$*
	$(PYTHON) tools/package/manual.py $< $(BUILD)/man/$*
	touch $@

define install_program
install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/$(1)
install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man1" $(BUILD)/man/$(1)/*.1
install -D -m 644 tools/package/completion.bash "$(DESTDIR)$(DATADIR)/bash-completion/completions/$(1)"
install -D -m 644 -t "$(DESTDIR)$(DATADIR)/doc/$(1)" README.md
install -D -m 644 -t "$(DESTDIR)$(DATADIR)/doc/$(1)/docs" docs/*.*
endef

install-decoder: $(BUILD)/man/flightpt.made
	$(call install_program,flightpt)

install-recorder: $(BUILD)/man/flightpt-rec.made
	$(call install_program,flightpt-rec)
	install -D -m 644 recorder/flightpt-rec.sysusers "$(DESTDIR)$(PREFIX)/lib/sysusers.d/flightpt-rec.conf"
	sed '/^ExecStart=/{s|/usr/bin|$(BINDIR)|; s| /etc| $(SYSCONFDIR)|}' recorder/flightpt-rec.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/flightpt-rec.service"
	test -e "$(CONFIG_FILE)" || install -D -m 644 recorder/recorder.conf "$(CONFIG_FILE)"

DEB_FOLDER ?= $(BUILD)/deb
MULTIARCH_LIBDIR = /usr/lib/$(shell dpkg-architecture -qDEB_HOST_MULTIARCH)
stage = $(MAKE) --no-print-directory --silent PREFIX=/usr LIBDIR=$(MULTIARCH_LIBDIR) UNITDIR=/lib/systemd/system \
	DESTDIR=$(DEB_FOLDER)/stage/$(1) $(2)

deb: all
	rm -rf $(DEB_FOLDER)/stage
	+$(call stage,flightpt,install-decoder)
	+$(call stage,flightpt-rec,install-recorder)
	+$(call stage,libflightpt-dev,install-library)
	tools/package/make-debs $(VERSION) $(DEB_FOLDER)
