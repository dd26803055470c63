# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

TEST_PACKAGES += strace jq util-linux
show_launch_LIBS := $(LIBCMFILTER)
