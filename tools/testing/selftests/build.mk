# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Tests and helpers are found by their file names. A folder's tests.mk
# can give the program NAME more with NAME_SOURCES and NAME_LIBS.

SELFTESTS := tools/testing/selftests
TEST_PACKAGES += check librdmacm-dev

include $(sort $(wildcard $(SELFTESTS)/*/tests.mk))

SUPPORT_SOURCES := $(wildcard $(SELFTESTS)/support/*.c)
stock_client_SOURCES := $(SELFTESTS)/support/cm_steps.c
STOCK_LIBS := -lrdmacm -libverbs -pthread -ldl
CHECK_LIBS = $$(shell $(PKG_CONFIG) --libs check)
programs_in = $(basename $(notdir $(wildcard $(SELFTESTS)/$(1).c)))

$(call cflags,$(wildcard $(SELFTESTS)/*/test_*.c),-I$(SELFTESTS))

$(foreach name,$(call programs_in,*/test_*),$(call test_program,selftests/$(name), \
	$(wildcard $(SELFTESTS)/*/$(name).c) $(SUPPORT_SOURCES) $($(name)_SOURCES), \
	$(LIBCMFILTER) $($(name)_LIBS) $(STOCK_LIBS) $(CHECK_LIBS)))

$(foreach name,$(call programs_in,helpers/*),$(call test_program,selftests/helpers/$(name), \
	$(SELFTESTS)/helpers/$(name).c $($(name)_SOURCES),$($(name)_LIBS) $(STOCK_LIBS)))

## test: run every test on some kernel, or T=name[:case] on K=kernel
test:
	$(call need_packages,$(VM_PACKAGES) $(DEBUG_KERNEL_PACKAGES) $(TEST_PACKAGES))
	$(Q)$(submake) -s selftests
	$(Q)tools/testing/vm/test $(TEST_FLAGS) $(addprefix --kernel ,$(K)) $(if $(J),--jobs $(J)) \
		$(if $(Q),,--verbose) $(foreach selection,$(T),'$(selection)')

.PHONY: test
