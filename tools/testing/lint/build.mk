# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

LINT_PACKAGES += perl clang-tidy shellcheck sparse mypy flake8
LINT_BUILD := $(BUILD)/lint

source_files = $(patsubst ./%,%,$(shell find . -type f -print -o \
	\( -name .git -o -path ./build -o -path ./$(BUILD) \) -prune))
run_by = $(shell awk 'FNR == 1 && /^\#!.*$(1)/ { print FILENAME } { nextfile }' $(LINT_FILES) /dev/null)

LINT_FILES = $(if $(F),$(patsubst $(CURDIR)/%,%,$(abspath $(shell find $(F) -type f))),$(source_files))
LINT_C = $(filter %.c %.h,$(LINT_FILES))
LINT_USERSPACE = $(filter $(C_SOURCES),$(LINT_FILES))
LINT_MODULE = $(filter $(addsuffix %,$(MODULE_SOURCES)),$(LINT_FILES))
LINT_KERNEL = $(if $(F),$(if $(filter kunit/%,$(LINT_FILES)),debug,default),all)
LINT_SHELL = $(sort $(filter %.sh %.bash,$(LINT_FILES)) $(call run_by,sh$$))
LINT_PYTHON = $(sort $(filter %.py,$(LINT_FILES)) $(call run_by,python))

## lint: check style, run the static analysers and build the manual; or only F=files
lint:
	$(if $(F),$(foreach file,$(F),$(if $(wildcard $(file)),,$(error $(file) does not exist))))
	$(call need_packages,$(LINT_PACKAGES) $(TEST_PACKAGES) $(DEBUG_KERNEL_PACKAGES))
	$(Q)$(submake) --keep-going --output-sync O=$(LINT_BUILD) WERROR=1 lint-all
	@echo 'Lint is clean.'

# One target for each file, so that they run in parallel.
ifeq ($(MAKECMDGOALS),lint-all)
lint-all: lint-module lint-shell lint-python lint-userspace lint-cycles $(LINT_C:%=checkpatch/%)
lint-all: $(if $(filter Documentation/% include/% tools/lib/%,$(LINT_FILES)),html man)
endif

checkpatch/%: FORCE
	$(Q)tools/testing/lint/checkpatch $*

lint-userspace:
	$(Q)$(if $(LINT_USERSPACE),$(MAKE) $(LINT_USERSPACE:%.c=$(BUILD)/obj/%.tidy))

# The object stands for the source and its headers, and is compiled with -Werror.
.PRECIOUS: $(BUILD)/obj/%.o
$(BUILD)/obj/%.tidy: $(BUILD)/obj/%.o .clang-tidy
	$(call announce,TIDY)
	$(Q)clang-tidy --quiet $*.c -- $(call source_flags,$*.c) -fno-caret-diagnostics
	@touch $@

# Within each of these, dependencies point one way. tools/testing/lint/module sees to the module.
ACYCLIC := tools/preload tools/lib tools/cmfilter
objects_in = $(call objects,$(wildcard $(1)/*.c))
lint-cycles: lint-userspace
	$(Q)set -e; $(foreach directory,$(ACYCLIC),$(if $(filter $(directory)/%,$(LINT_C)), \
		$(MAKE) -s $(call objects_in,$(directory)); \
		tools/testing/lint/cycles $(call objects_in,$(directory));))

lint-module:
	$(Q)$(if $(LINT_MODULE),tools/testing/lint/module $(BUILD)/module $(LINT_KERNEL) $(MODULE_SOURCES))

# SC2317 takes every function that is called by name, such as a test case, for dead.
lint-shell:
	$(Q)$(if $(LINT_SHELL),shellcheck --external-sources --source-path=SCRIPTDIR \
		--exclude SC2317 $(LINT_SHELL))

# One mypy for each directory, since scripts in different ones may share a name.
files_in = $(foreach file,$(2),$(if $(filter $(1),$(dir $(file))),$(file)))
lint-python:
	$(Q)$(if $(LINT_PYTHON),flake8 --max-line-length 100 $(LINT_PYTHON))
	$(Q)$(foreach directory,$(sort $(dir $(LINT_PYTHON))), \
		MYPYPATH=tools/testing/vm mypy --strict --scripts-are-modules --no-error-summary \
		--cache-dir $(BUILD)/mypy $(call files_in,$(directory),$(LINT_PYTHON)) &&) true

.PHONY: lint lint-all lint-userspace lint-cycles lint-module lint-shell lint-python
