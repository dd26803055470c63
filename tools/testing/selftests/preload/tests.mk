# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# For the tests of "cmfilter run".

TEST_PACKAGES += perftest libcap2-bin diffutils
FRAMEWORK_PACKAGES := qperf libfabric-bin ucx-utils fio python3-pyverbs diffutils jq
cm_trace_SOURCES := $(wildcard $(SELFTESTS)/preload/cm_trace/*.c) $(SELFTESTS)/support/cm_steps.c
uc_request_LIBS := $(LIBCMFILTER)

EVENT_LOG_SOURCE := $(SELFTESTS)/preload/event_log.c
$(call cflags,$(EVENT_LOG_SOURCE),-fPIC)
$(call extra_program,selftests/event_log.so,$(EVENT_LOG_SOURCE),-shared -lrdmacm)

# A server in a library, and the program that opens it
DEEP_SOURCES := $(SELFTESTS)/helpers/cm_trace.c $(SELFTESTS)/support/cm_steps.c \
	$(addprefix $(SELFTESTS)/preload/cm_trace/,one_sided.c show.c steps.c)
DEEP_RUNPATH := -Wl,-rpath,'$$ORIGIN'
$(call cflags,$(DEEP_SOURCES),-fPIC)
$(call extra_program,selftests/deep/cm_trace.so,$(DEEP_SOURCES),-shared -lrdmacm -libverbs)
$(call extra_program,selftests/deep/deep_bind,$(SELFTESTS)/preload/deep_bind.c,-ldl $$(DEEP_RUNPATH))
TEST_PROGRAMS += $(addprefix $(BUILD)/selftests/deep/,cm_trace.so deep_bind)

## test-frameworks: try "cmfilter run" with slow programs and rdma-core's tests (T=case)
test-frameworks:
	$(call need_packages,$(VM_PACKAGES) librdmacm-dev $(FRAMEWORK_PACKAGES))
	$(Q)$(submake) -s $(BUILD)/selftests/event_log.so
	$(Q)iscsi=$$($(SELFTESTS)/preload/unpack-iscsi) && \
	$(RUN_GUEST) --overlay --timeout 3600 --env 'CMF_CASE=$(or $(T),*)' -- \
		$(SELFTESTS)/preload/frameworks.sh "$$iscsi"

# Debian's DPDK needs SSE 4.2, which QEMU's default processor lacks.
NEHALEM_QEMU := $(BUILD)/nehalem/qemu-system-x86_64
$(NEHALEM_QEMU):
	$(Q)mkdir -p $(@D)
	$(Q)printf '#!/bin/sh\nexec /usr/bin/$(@F) -cpu Nehalem "$$@"\n' >$@
	$(Q)chmod +x $@

# Installing nvme-cli would make the host look for NVMe targets at each boot.
UNPACK_NVME_CLI = . tools/testing/vm/cache.sh; key=nvme-cli-$$(candidate_version nvme-cli); \
	cache_entry "$$key" unpack nvme-cli $$(depends_on nvme-cli ^libnvme); echo "$$CACHE/$$key"

## test-nvme: serve the kernel's NVMe host from SPDK's targets (SPDK=its built tree, T=case)
test-nvme: $(NEHALEM_QEMU)
	$(if $(wildcard $(SPDK)/build/bin/nvmf_tgt),,$(error give SPDK=DIR, a tree with \
		build/bin/nvmf_tgt; Documentation/testing.rst says how to build it))
	$(call need_packages,$(VM_PACKAGES) fio jq)
	$(Q)nvme=$$(bash -ec '$(UNPACK_NVME_CLI)') && PATH=$(abspath $(<D)):$$PATH \
	$(RUN_GUEST) --cpus 1 --timeout 1200 --env 'CMF_CASE=$(or $(T),*)' -- \
		$(SELFTESTS)/preload/nvme.sh $(abspath $(SPDK)) "$$nvme"

.PHONY: test-frameworks test-nvme
