# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# For the tests of "cmfilter run".

TEST_PACKAGES += perftest libcap2-bin diffutils
FRAMEWORK_PACKAGES := qperf libfabric-bin ucx-utils fio python3-pyverbs diffutils jq
cm_trace_SOURCES := $(wildcard $(SELFTESTS)/preload/cm_trace/*.c)
uc_request_LIBS := $(LIBCMFILTER)

EVENT_LOG_SOURCE := $(SELFTESTS)/preload/event_log.c
$(call cflags,$(EVENT_LOG_SOURCE),-fPIC)
$(call extra_program,selftests/event_log.so,$(EVENT_LOG_SOURCE),-shared -lrdmacm)

## test-frameworks: try "cmfilter run" with slow programs and rdma-core's tests (T=case)
test-frameworks:
	$(call need_packages,$(VM_PACKAGES) librdmacm-dev $(FRAMEWORK_PACKAGES))
	$(Q)$(submake) -s $(BUILD)/selftests/event_log.so
	$(Q)iscsi=$$($(SELFTESTS)/preload/unpack-iscsi) && \
	$(RUN_GUEST) --overlay --timeout 3600 --env 'CMF_CASE=$(or $(T),*)' -- \
		$(SELFTESTS)/preload/frameworks.sh "$$iscsi"

.PHONY: test-frameworks
