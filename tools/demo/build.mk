$(BUILD)/demo/shop: tools/demo/shop.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -Wall -Wextra -Werror -pthread -fno-optimize-sibling-calls -Wl,-z,now,--build-id $< -o $@

.PHONY: demo demo-build
demo-build: all vm $(BUILD)/demo/shop

demo: PACKAGE_GROUPS := build machine
demo: packages
	@echo "Building"
	+@$(PARALLEL_MAKE) demo-build
	@$(RUN_PYTHON) -m tools.demo
