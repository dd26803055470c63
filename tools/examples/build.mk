# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

$(foreach name,echo_server echo_client ring, \
	$(call program,examples/$(name),tools/examples/$(name).c,$(LIBCMFILTER) -libverbs))
