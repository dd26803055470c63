# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

TEST_PACKAGES += ibacm opensm iputils-ping

$(foreach name,paths patience far_host cache, \
	$(eval test_ib_$(name)_SOURCES := $(SELFTESTS)/infiniband/controls.c))
test_ib_paths_SOURCES += $(SELFTESTS)/infiniband/path_service.c
test_ib_far_host_SOURCES += $(addprefix $(SELFTESTS)/limits/,callers.c meters.c raw_peer.c)
test_ib_cache_SOURCES += $(addprefix $(SELFTESTS)/limits/,callers.c meters.c)
test_ib_far_host_LIBS := -libumad
