$(BUILD)/tests/unit/symbols_test: | $(PROGRAMS)/named $(PROGRAMS)/named-cxx
