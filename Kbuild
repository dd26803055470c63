# SPDX-License-Identifier: GPL-2.0
subdir-ccflags-y := -I$(src)/include/uapi -I$(src)/drivers/infiniband/cm_filter

obj-m += drivers/infiniband/cm_filter/
ifneq ($(CONFIG_KUNIT),)
obj-m += $(if $(wildcard $(src)/kunit/Kbuild),kunit/)
endif
