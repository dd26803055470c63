# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# For <infiniband/ib.h>; the preload does not link with librdmacm.
BUILD_PACKAGES += librdmacm-dev

# "cmfilter run" looks for it in libcmfilter's directory.
PRELOAD_FILE := libcmfilter-preload.so
PRELOAD_MAP := tools/preload/preload.map
$(call cflags,tools/cmfilter/run.c,-DPRELOAD_FILE='"$(PRELOAD_FILE)"')

# It reads rules and words errors as the command does; the linker drops the rest.
PRELOAD_BORROWS := $(addprefix tools/cmfilter/, \
	run_rule.c errors.c error_text.c describe.c output.c)
$(call cflags,$(PRELOAD_BORROWS),-ffunction-sections -fdata-sections)

PRELOAD_LDFLAGS := -Wl,--version-script,$(PRELOAD_MAP) -Wl,--gc-sections -Wl,-z,defs \
	-libverbs -pthread
$(call shared_library,lib/$(PRELOAD_FILE),$(wildcard tools/preload/*.c) $(PRELOAD_BORROWS), \
	$(LIBCMFILTER) $(PRELOAD_LDFLAGS))
$(BUILD)/lib/$(PRELOAD_FILE): $(PRELOAD_MAP)
