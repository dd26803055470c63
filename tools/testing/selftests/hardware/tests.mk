# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

## test-hardware: try the loaded module on this host's ADDR=ip, and print a report (PORT=n)
test-hardware:
	$(if $(ADDR),,$(error Give the IP address of an RDMA interface, as in ADDR=192.0.2.1))
	$(call need_packages,iproute2 ibverbs-utils rdmacm-utils)
	$(Q)$(submake) -s guest-programs >&2
	$(Q)$(SELFTESTS)/hardware/report '$(ADDR)' $(PORT)

.PHONY: test-hardware
