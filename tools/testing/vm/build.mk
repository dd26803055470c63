# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

VM_PACKAGES += qemu-system-x86 busybox-static cpio python3 iproute2 procps \
	ibverbs-providers ibverbs-utils rdmacm-utils
DEBUG_KERNEL_PACKAGES := bc bison flex libelf-dev perl

RUN_GUEST = tools/testing/vm/run $(if $(K),--kernel $(K)) $(FABRIC:%=--fabric %) $(VM_FLAGS)
override TEST_FLAGS += $(FABRIC:%=--fabric %)
GUEST_PACKAGES = $(VM_PACKAGES) $(if $(filter debug,$(K)),$(DEBUG_KERNEL_PACKAGES))

# What tools/testing/vm/run builds. The demonstration and the manual both use stock_client.
guest-programs: tools $(BUILD)/selftests/helpers/stock_client

## demo: show the module at work, in a guest
demo:
	$(call need_packages,$(GUEST_PACKAGES) $(DEMO_PACKAGES))
	$(Q)$(submake) -s $(DEMO_PROGRAMS)
	$(Q)$(RUN_GUEST) --cpus 1 --timeout 900 -- tools/testing/vm/guest/demo

## shell: open a shell in a guest with the module loaded (K=kernel, FABRIC=ib, VM_FLAGS=options)
shell:
	$(call need_packages,$(GUEST_PACKAGES) $(DEMO_PACKAGES))
	$(Q)$(submake) -s $(DEMO_PROGRAMS)
	$(Q)$(RUN_GUEST) --interactive

.PHONY: guest-programs demo shell
