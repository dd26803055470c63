# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

BUILD_PACKAGES += libjson-c-dev librdmacm-dev

$(call cflags,$(wildcard tools/cmfilter/*.c),-Itools/common)
$(call program,bin/cmfilter,$(wildcard tools/cmfilter/*.c tools/common/*.c), \
	$(LIBCMFILTER) -lrdmacm -libverbs -ljson-c -ldl)
