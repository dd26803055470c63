/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writing a rule's --data into a program's request. */
#ifndef PRELOAD_TAG_H
#define PRELOAD_TAG_H

#include <stdbool.h>

#include <cmfilter.h>

/* With @own_header, the data starts with the IP header, which rdma_cm otherwise adds. */
int tag_request(struct cmf_message *request, const struct cmf_filter *tag, bool own_header);

#endif
