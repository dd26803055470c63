# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

BUILD_PACKAGES += libibverbs-dev

LIB_SONAME := libcmfilter.so.1
LIB_FILE := libcmfilter.so.$(VERSION)
LIB_MAP := tools/lib/libcmfilter.map
# Those of tools.h are only for the command and the preload.
LIB_SOURCES := $(filter-out %/job_ports.c %/message.c %/rule.c,$(wildcard tools/lib/*.c))
LIB_LDFLAGS := -Wl,-soname,$(LIB_SONAME) -Wl,--version-script,$(LIB_MAP) -libverbs

$(call shared_library,lib/$(LIB_FILE),$(LIB_SOURCES),$(LIB_LDFLAGS))
$(BUILD)/lib/$(LIB_FILE): $(LIB_MAP)

TOOLS += $(LIBCMFILTER)
$(LIBCMFILTER): $(BUILD)/lib/$(LIB_FILE)
	$(Q)ln -sf $(LIB_FILE) $(@D)/$(LIB_SONAME)
	$(Q)ln -sf $(LIB_SONAME) $@
