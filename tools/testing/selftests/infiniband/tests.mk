# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

TEST_PACKAGES += ibacm opensm iputils-ping

test_ib_far_host_SOURCES := $(SELFTESTS)/limits/raw_peer.c
test_ib_cache_SOURCES := $(addprefix $(SELFTESTS)/limits/,callers.c meters.c)
test_ib_far_host_LIBS := -libumad
