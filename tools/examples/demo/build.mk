# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# "make demo" runs the numbered scripts here in order. Their stock librdmacm
# client is a helper of the selftests, which every guest has on its PATH.

DEMO_PACKAGES += librdmacm-dev rdmacm-utils
DEMO_PROGRAMS += $(BUILD)/selftests/helpers/session_peer
