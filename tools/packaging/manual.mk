# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

DOC_PACKAGES := perl python3-sphinx
LINT_PACKAGES += $(DOC_PACKAGES)

SPHINX_BUILD ?= sphinx-build
find_man_tools = $(PACKAGING)/kernel-doc --available && command -v $(SPHINX_BUILD)
CAN_BUILD_MAN := $(shell $(find_man_tools))
SPHINX = $(SPHINX_BUILD) -q -D version=$(VERSION) -D release=$(VERSION)

LIB_FUNCTIONS := $(shell grep -oP '^\w[\w ]* \*?\Kcmf_\w+(?=\x28)' tools/lib/cmfilter.h)
MAN_PAGES := man1/cmfilter.1 man4/ib_cm_filter.4 man7/libcmfilter.7 $(LIB_FUNCTIONS:%=man3/%.3)
MAN_SOURCES := $(wildcard Documentation/conf.py Documentation/command.rst Documentation/man/* \
	tools/lib/* include/uapi/rdma/* $(PACKAGING)/*.py) $(PACKAGING)/function-pages

## docs: build the manual as build/html/index.html, and the manual pages in build/man
docs:
	$(call need_packages,$(DOC_PACKAGES))
	$(Q)$(MAKE) html man

# From scratch, or Sphinx would not repeat its warnings.
html:
	$(Q)$(SPHINX) -b html -E -W --keep-going -d $(BUILD)/obj/sphinx-html Documentation $(BUILD)/html

man: $(BUILD)/obj/man.done

$(BUILD)/obj/man.done: $(MAN_SOURCES) Makefile
	$(call announce,MAN)
	$(Q)rm -rf $(BUILD)/man
	$(Q)$(SPHINX) -b man -E -d $(BUILD)/obj/sphinx-man Documentation $(BUILD)/man
	$(Q)$(PACKAGING)/function-pages $(VERSION) $(BUILD)/man/man3 $(LIB_FUNCTIONS)
	@touch $@

# So that "sudo make install" has nothing left to build.
all: $(if $(CAN_BUILD_MAN),man)

.PHONY: docs html man
