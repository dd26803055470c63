# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Rules and macros for the build.mk files. OUTPUT is relative to the build tree.
#
#   $(call program,OUTPUT,SOURCES,LIBS)       a program that "make tools" builds
#   $(call test_program,OUTPUT,SOURCES,LIBS)  one that only tests need
#   $(call shared_library,OUTPUT,SOURCES,LIBS)
#   $(call extra_program,OUTPUT,SOURCES,LIBS) one for a target of your own
#   $(call cflags,SOURCES,FLAGS)              more compiler flags for some files
#   $(call need_packages,PACKAGES)            in a recipe, install what is missing
#
# LIBS holds linker flags, and $(LIBCMFILTER) for this project's library.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
else
KBUILD_ARGS += CC='$(CC)'
endif
KBUILD_ARGS += $(if $(Q),$(KBUILD_QUIET),V=1) $(MODULE_FLAGS)
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
CFLAGS ?= -O2 -g

PROJECT_CPPFLAGS := -D_GNU_SOURCE -DCMF_VERSION='"$(VERSION)"' -Iinclude/uapi -Itools/lib
PROJECT_CFLAGS := -std=gnu11 -Wall -Wextra $(if $(WERROR),-Werror)

LIBCMFILTER := $(BUILD)/lib/libcmfilter.so

Q := $(if $(filter 1,$(V)),,@)
announce = @mkdir -p $(@D) $(if $(Q),&& printf '  %-7s %s\n' $(1) $@)

# For targets that install packages first, and only then build.
submake = $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
need_packages = @tools/testing/vm/need-packages $(BUILD_PACKAGES) $(1)

# The module is built for KDIR=, for the guest's kernel K=, or for the running kernel.
RUNNING_KDIR := /lib/modules/$(shell uname -r)/build
HAS_KDIR := $(KDIR)$(K)$(wildcard $(RUNNING_KDIR)/Makefile)
NO_KDIR := $(RUNNING_KDIR) is missing: install the running kernel's headers, or give KDIR=
ifneq ($(KDIR),)
find_kdir = echo $(KDIR)
else ifneq ($(K),)
find_kdir = kernel=$$(tools/testing/vm/kernel $(K)) && echo "$$kernel/build"
# The host's OFED is not the guest's.
export OFED_DIR ?=
else
find_kdir = $(if $(HAS_KDIR),echo $(RUNNING_KDIR),$(error $(NO_KDIR)))
endif

# $(call build,LABEL,COMMAND): the recipe of a target that also depends on FORCE. As
# in Kbuild, it runs if a prerequisite is newer, or if the command is not the last one.
same = $(and $(findstring $(1),$(2)),$(findstring $(2),$(1)))
last_command = $(@D)/.$(@F).cmd
is_stale = $(or $(filter-out FORCE,$?),$(if $(call same,$(1),$(strip $(file <$(last_command)))),,yes))
define run_command
$(call announce,$(1))
$(Q)$(2)
@printf '%s\n' '$(subst ','\'',$(2))' >$(last_command)
endef
build = $(if $(call is_stale,$(strip $(2))),$(call run_command,$(1),$(strip $(2))))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
cflags = $(foreach source,$(1),$(eval CFLAGS_$(source) += $(2)))
source_flags = $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS_$(1))

# Programs find the library from where they are. RPATH=no leaves that out.
space := $(subst ,, )
comma := ,
path_to_top = $(subst $(space),/,$(patsubst %,..,$(subst /, ,$(dir $(1:$(BUILD)/%=%)))))
rpath = $(if $(filter no,$(RPATH)),,-Wl$(comma)-rpath$(comma)'$$ORIGIN/$(call path_to_top,$(1))/lib')

define link_rule
C_SOURCES += $(2)
LINK_$(1) = $(call objects,$(2)) $(3) $(if $(filter $(LIBCMFILTER),$(3)),$$(call rpath,$$@))
$(BUILD)/$(1): $(call objects,$(2)) $(filter $(LIBCMFILTER),$(3)) FORCE
	$$(call build,LD,$$(CC) $$(CFLAGS) $$(LDFLAGS) -o $$@ $$(LINK_$(1)) $$(LDLIBS))
endef

extra_program = $(eval $(call link_rule,$(strip $(1)),$(2),$(3)))
program = $(extra_program)$(eval TOOLS += $(BUILD)/$(strip $(1)))
test_program = $(extra_program)$(eval TEST_PROGRAMS += $(BUILD)/$(strip $(1)))
shared_library = $(call cflags,$(2),-fPIC)$(call program,$(1),$(2),-shared $(3))

$(BUILD)/obj/%.o: %.c FORCE
	$(call build,CC,$(CC) $(call source_flags,$<) $(CFLAGS) $(FORCED_CFLAGS_$<) -MMD -MP -c -o $@ $<)

.PHONY: FORCE
