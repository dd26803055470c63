# SPDX-License-Identifier: GPL-2.0
subdir-ccflags-y := -I$(src)/include/uapi -I$(src)/drivers/infiniband/cm_filter

obj-m += drivers/infiniband/cm_filter/

# Only a kernel made for testing has KUnit built in. Packages leave the suites out.
ifeq ($(CONFIG_KUNIT),y)
obj-m += $(if $(wildcard $(src)/kunit/Kbuild),kunit/)
endif
