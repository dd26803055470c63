# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Most C files here belong to selftests; see tools/testing/selftests/faults/tests.mk.

$(call test_program,selftests/fail_setup, \
	tools/testing/stress/fail_setup.c $(test_fail_nth_SOURCES) $(SUPPORT_SOURCES), \
	$(LIBCMFILTER) $(STOCK_LIBS) $(CHECK_LIBS))

## stress: run the long tests, with SEED=number, DURATION=seconds and PARTS=names
stress:
	$(call need_packages,$(VM_PACKAGES) $(DEBUG_KERNEL_PACKAGES) $(TEST_PACKAGES))
	$(Q)$(submake) -s selftests
	$(Q)SEED='$(SEED)' DURATION='$(DURATION)' CONNECTIONS='$(CONNECTIONS)' \
		REMOVALS='$(REMOVALS)' tools/testing/stress/run $(PARTS)

.PHONY: stress
