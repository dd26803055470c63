# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The virtual InfiniBand subnet. Only guests load it, and nothing installs it.

SUBNET_SOURCES := Kbuild $(notdir $(wildcard tools/testing/subnet/*.[ch]))

subnet:
	$(Q)kdir=$$($(find_kdir)) && kdir=$$(realpath "$$kdir") && cd tools/testing/subnet && \
	../../build-module "$$kdir" $(CMF_BUILD)/subnet $(SUBNET_SOURCES) -- \
		$(filter-out GCOV_PROFILE=y,$(KBUILD_ARGS))

# tools/testing/lint/module would also look for cycles, and here packets flow in both directions.
# sparse cannot follow guard().
lint-all: lint-subnet
lint-subnet:
	$(Q)$(if $(filter tools/testing/subnet/%,$(LINT_C)),kdir=$$(tools/testing/vm/kernel default)/build && \
	cd tools/testing/subnet && ! ../../build-module "$$kdir" $(CMF_BUILD)/subnet $(SUBNET_SOURCES) -- \
		-s W=1 C=2 CF=-Wno-context 2>&1 | grep -E '^$(CMF_BUILD)/.*(warning|error):|\*\*\*')

.PHONY: subnet lint-subnet
