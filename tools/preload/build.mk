# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

# For <infiniband/ib.h>; the preload does not link with librdmacm.
BUILD_PACKAGES += librdmacm-dev

# "cmfilter run" looks for it in libcmfilter's directory.
PRELOAD_FILE := libcmfilter-preload.so
PRELOAD_MAP := tools/preload/preload.map
$(call cflags,tools/cmfilter/run.c,-DPRELOAD_FILE='"$(PRELOAD_FILE)"')

# A program may bring its own rdma-core, so the preload must load no verbs library, and
# therefore not libcmfilter. It contains the part of that which needs none.
PRELOAD_SOURCES := $(wildcard tools/preload/*.c) \
	$(filter-out tools/lib/qp.c,$(wildcard tools/lib/*.c))
PRELOAD_LDFLAGS := -Wl,--version-script,$(PRELOAD_MAP) -Wl,-z,defs -pthread -ldl

$(call cflags,$(wildcard tools/preload/*.c),-fno-strict-aliasing)
# Its dlopen() must end in a jump, since the C library searches by the caller's address.
FORCED_CFLAGS_tools/preload/deep_bind.c := -O2 -foptimize-sibling-calls -fno-sanitize=all
$(call shared_library,lib/$(PRELOAD_FILE),$(PRELOAD_SOURCES),$(PRELOAD_LDFLAGS))
$(BUILD)/lib/$(PRELOAD_FILE): $(PRELOAD_MAP)
