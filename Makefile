# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Each directory under tools/ describes itself in a build.mk, with the macros
# of tools/macros.mk. A comment that starts with "##" is a line of "make help".

VERSION := $(shell sed -n 's/^MODULE_VERSION("\(.*\)");/\1/p' drivers/infiniband/cm_filter/main.c)
O ?= build
BUILD := $(patsubst $(CURDIR)/%,%,$(abspath $(O)))

# Scripts and guests find the build tree through this.
export CMF_BUILD := $(abspath $(O))

# Debian packages. A build.mk adds to these lists.
BUILD_PACKAGES := gcc make libc6-dev pkgconf kmod libelf1 xz-utils
DEMO_PACKAGES :=
TEST_PACKAGES :=
LINT_PACKAGES :=

# What Kbuild sees
MODULE_SOURCES := Kbuild drivers include tools/rdma-stack $(wildcard kunit)

## all: build the module, the library and the command (the default)
all: tools

include tools/macros.mk
include $(sort $(wildcard tools/*/build.mk)) $(sort $(wildcard tools/*/*/build.mk))
# Last, since these deal with what the others describe.
PACKAGING := tools/packaging
include $(addprefix $(PACKAGING)/,manual.mk install.mk checks.mk)

all: $(if $(HAS_KDIR),module)
	$(if $(HAS_KDIR),,@echo "Left out the module. $(NO_KDIR)" >&2)

## tools: build only userspace
tools: $(TOOLS)

## selftests: build the test programs without running them
selftests:
	$(call need_packages,$(TEST_PACKAGES))
	+$(Q)$(submake) test-programs

test-programs: tools $(TEST_PROGRAMS)

## module: build only the module, against KDIR=directory or K=guest-kernel
module:
	$(Q)kdir=$$($(find_kdir)) && \
	tools/build-module "$$kdir" $(BUILD)/module $(MODULE_SOURCES) -- $(KBUILD_ARGS)

## clean: remove the build tree, but not the cached kernels
clean:
	$(if $(filter $(CMF_BUILD:%/=%)/%,$(CURDIR)/),$(error O=$(O) contains the sources))
	rm -rf $(BUILD)

## help: show this list
help:
	@sed -n 's/^## //p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F ': ' '{ printf "  %-15s %s\n", $$1, substr($$0, length($$1) + 3) }'
	@echo 'Variables: O=build-tree V=1 CC CFLAGS CPPFLAGS LDFLAGS CROSS_COMPILE MODULE_FLAGS OFED_DIR'

.PHONY: all tools selftests test-programs module clean help

-include $(patsubst %.o,%.d,$(call objects,$(sort $(C_SOURCES))))
