$(BUILD)/tools/single-step: $(call objects,tools/oracle/single-step.c)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@
