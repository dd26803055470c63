# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Balancing by client, draining, guards and tenants.

session_peer_SOURCES := $(SELFTESTS)/support/cm_steps.c

promtool: $(BUILD)/selftests/helpers/promtool

$(BUILD)/selftests/helpers/promtool:
	$(Q)promtool=$$($(SELFTESTS)/storage/unpack-promtool) && mkdir -p $(@D) && cp "$$promtool" $@

.PHONY: promtool
