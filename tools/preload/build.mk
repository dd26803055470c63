# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# For <infiniband/ib.h>; the preload does not link with librdmacm.
BUILD_PACKAGES += librdmacm-dev

# "cmfilter run" looks for it in libcmfilter's directory.
PRELOAD_FILE := libcmfilter-preload.so
PRELOAD_MAP := tools/preload/preload.map
$(call cflags,tools/cmfilter/run.c,-DPRELOAD_FILE='"$(PRELOAD_FILE)"')

PRELOAD_LDFLAGS := -Wl,--version-script,$(PRELOAD_MAP) -Wl,-z,defs \
	-libverbs -pthread
$(call cflags,$(wildcard tools/preload/*.c),-Itools/common -fno-strict-aliasing)
$(call shared_library,lib/$(PRELOAD_FILE),$(wildcard tools/preload/*.c tools/common/*.c), \
	$(LIBCMFILTER) $(PRELOAD_LDFLAGS))
$(BUILD)/lib/$(PRELOAD_FILE): $(PRELOAD_MAP)
