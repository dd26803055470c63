# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

TEST_PACKAGES += python3-prometheus-client

## test-podman: run servers in Podman's containers, in a guest
test-podman:
	$(call need_packages,$(VM_PACKAGES) podman crun)
	$(Q)$(RUN_GUEST) --fabric ib --overlay --cpus 1 --timeout 1800 -- \
		$(SELFTESTS)/production/podman.sh

.PHONY: test-podman
