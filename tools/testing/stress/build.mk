# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Most C files here belong to selftests; see tools/testing/selftests/faults/tests.mk.

$(call test_program,selftests/fail_setup, \
	tools/testing/stress/fail_setup.c $(test_fail_nth_SOURCES) $(SUPPORT_SOURCES), \
	$(LIBCMFILTER) $(STOCK_LIBS) $(CHECK_LIBS))

# It has the ledger, but nothing of libcmfilter.
$(call test_program,selftests/soak_stock_peer, \
	$(patsubst %,tools/testing/stress/%.c,stock_peer peer ledger),$(STOCK_LIBS))

## soak: check CONNECTIONS=n amid kills, losses and REMOVALS=n (SEED=n, K=kernel, FABRIC=name)
soak:
	$(call need_packages,$(GUEST_PACKAGES) $(TEST_PACKAGES))
	$(Q)$(submake) -s $(addprefix $(BUILD)/selftests/,test_soak soak_stock_peer)
	$(Q)SEED='$(SEED)' CONNECTIONS='$(or $(CONNECTIONS),1000000)' REMOVALS='$(REMOVALS)' \
		K='$(K)' FABRIC='$(FABRIC)' tools/testing/stress/run soak

## stress: run the long tests, with SEED=number, DURATION=seconds and PARTS=names
stress:
	$(call need_packages,$(VM_PACKAGES) $(DEBUG_KERNEL_PACKAGES) $(TEST_PACKAGES))
	$(Q)$(submake) -s selftests
	$(Q)SEED='$(SEED)' DURATION='$(DURATION)' CONNECTIONS='$(CONNECTIONS)' \
		REMOVALS='$(REMOVALS)' tools/testing/stress/run $(PARTS)

.PHONY: soak stress
