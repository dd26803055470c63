# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Containers, pausing and starting on demand, and seeing what happens.

TEST_PACKAGES += python3-prometheus-client
