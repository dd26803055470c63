/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Stands in for a local path service, such as ibacm, which ib_sa asks first. */
#ifndef SELFTESTS_PATH_SERVICE_H
#define SELFTESTS_PATH_SERVICE_H

#include <stdint.h>
#include <sys/types.h>

/* Each path that it gives leads from and to one LID. */
struct path_lids {
	uint16_t management;
	uint16_t inbound;
	uint16_t outbound;
};

/* Returns a child that answers every query, until it is killed. */
pid_t start_path_service(struct path_lids lids);

#endif
