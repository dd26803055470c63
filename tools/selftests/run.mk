# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# For the tests of "cmfilter run".

TEST_PACKAGES += perftest qperf libfabric-bin libcap2-bin diffutils
cm_trace_SOURCES := $(wildcard $(SELFTESTS)/cm_trace/*.c)
uc_request_LIBS := $(LIBCMFILTER)
