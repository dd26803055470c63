# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

TEST_PACKAGES += jq util-linux
