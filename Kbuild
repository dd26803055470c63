# SPDX-License-Identifier: GPL-2.0
# What a kernel tree would provide, for a build outside one.
subdir-ccflags-y := -I$(src)/include/uapi -I$(src)/drivers/infiniband/cm_filter

export CONFIG_INFINIBAND_CM_FILTER := m
obj-m += drivers/infiniband/cm_filter/

# Only a kernel made for testing has KUnit built in. Packages leave the suites out.
ifeq ($(CONFIG_KUNIT),y)
export CONFIG_INFINIBAND_CM_FILTER_KUNIT_TEST := m
obj-m += $(if $(wildcard $(src)/kunit/Kbuild),kunit/)
endif

# A vendor's OFED replaces the RDMA core, so its headers and symbol versions must come first.
ifeq ($(origin OFED_DIR),undefined)
OFED_DIR := $(shell bash $(src)/tools/rdma-stack find '$(KERNELRELEASE)' $(objtree) || echo unknown)
$(if $(filter unknown,$(OFED_DIR)),$(error The module would not load))
endif
ifneq ($(OFED_DIR),)
ifeq ($(wildcard $(filter /%,$(OFED_DIR))/Module.symvers),)
$(error OFED_DIR=$(OFED_DIR) must be the absolute path of a directory with OFED's Module.symvers)
endif
NOSTDINC_FLAGS += -I$(OFED_DIR)/include -I$(OFED_DIR)/include/uapi
subdir-ccflags-y += -include $(OFED_DIR)/include/linux/compat-2.6.h -DCMF_OFED
KBUILD_EXTRA_SYMBOLS += $(OFED_DIR)/Module.symvers
endif
