# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

BUILD_PACKAGES += libjson-c-dev librdmacm-dev

$(call program,bin/cmfilter,$(wildcard tools/cmfilter/*.c) \
	$(addprefix tools/lib/,job_ports.c message.c rule.c text.c), \
	$(LIBCMFILTER) -lrdmacm -libverbs -ljson-c -ldl)
