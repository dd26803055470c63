# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

BUILD_PACKAGES += librdmacm-dev
DEMO_PACKAGES += openmpi-bin
TEST_PACKAGES += openmpi-bin

$(call program,examples/job,$(wildcard tools/examples/job/*.c),$(LIBCMFILTER) -lrdmacm -libverbs)
