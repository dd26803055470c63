# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The tests of access, bad input and limits, with their support in limits/.

TEST_PACKAGES += libibumad-dev util-linux

LIMITS_TESTS := test_network_changes $(basename $(notdir \
	$(wildcard $(patsubst %,$(SELFTESTS)/%/test_*.c,limits module production storage))))
LIMITS_SOURCES := $(addprefix $(SELFTESTS)/limits/,callers.c meters.c raw_peer.c)

$(foreach name,$(LIMITS_TESTS),$(eval $(name)_SOURCES := $(LIMITS_SOURCES)) \
	$(eval $(name)_LIBS := -libumad))

test_no_memory_SOURCES += tools/testing/stress/faults.c

planned_peer_LIBS := $(LIBCMFILTER)

# A cross compiler, since gcc-multilib cannot be installed beside any.
TEST_PACKAGES += gcc-i686-linux-gnu libc6-dev-i386-cross
TEST_PROGRAMS += $(BUILD)/selftests/helpers/client32
C_SOURCES += $(SELFTESTS)/limits/client32.c

$(BUILD)/selftests/helpers/client32: $(SELFTESTS)/limits/client32.c include/uapi/rdma/ib_cm_filter.h FORCE
	$(call build,CC32,i686-linux-gnu-gcc $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -O2 -static -o $@ $<)
