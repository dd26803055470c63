# SPDX-License-Identifier: GPL-2.0
# What a kernel tree would provide, for a build outside one.
subdir-ccflags-y := -I$(src)/include/uapi

export CONFIG_INFINIBAND_CM_FILTER := m
obj-m += drivers/infiniband/cm_filter/

# Only a kernel made for testing has KUnit built in. Packages leave the suites out.
ifeq ($(CONFIG_KUNIT),y)
export CONFIG_INFINIBAND_CM_FILTER_KUNIT_TEST := \
	$(if $(wildcard $(src)/drivers/infiniband/cm_filter/tests/Kbuild),m)
endif
