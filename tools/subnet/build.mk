# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The virtual InfiniBand subnet. Only guests load it, and nothing installs it.

SUBNET_SOURCES := Kbuild $(notdir $(wildcard tools/subnet/*.[ch]))

subnet:
	$(Q)kdir=$$($(find_kdir)) && kdir=$$(realpath "$$kdir") && cd tools/subnet && \
	../build-module "$$kdir" $(CMF_BUILD)/subnet $(SUBNET_SOURCES) -- \
		$(filter-out GCOV_PROFILE=y,$(KBUILD_ARGS))

.PHONY: subnet
