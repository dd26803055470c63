# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# A tree of its own, because the module is built with counters there.
COVERAGE_BUILD := $(BUILD)/coverage

## coverage: run the debug kernel's tests, or T=name, and report the module's line coverage
coverage:
	$(Q)rm -rf $(COVERAGE_BUILD)/logs
	$(Q)$(MAKE) O=$(COVERAGE_BUILD) K=debug MODULE_FLAGS=GCOV_PROFILE=y test; tested=$$?; \
	tools/testing/coverage/report $(COVERAGE_BUILD) $(if $(T),,--require 95) && exit $$tested

.PHONY: coverage
