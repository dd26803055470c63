/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_PATH_H
#define CMF_PATH_H

#include <rdma/ib_cm_filter.h>
#include <rdma/ib_sa.h>

/* The ways to a peer. Only a local resolver such as ibacm gives more than @primary. */
struct cmf_paths {
	struct sa_path_rec primary;
	/* For data, where its way differs from the CM's. Valid if their flags are set. */
	struct sa_path_rec inbound;
	struct sa_path_rec outbound;
};

/* One query at a time. Its user serialises the start with any cancel. */
struct cmf_path_query {
	/* Called once for each start that succeeded, and may sleep. @paths is NULL on error. */
	void (*done)(struct cmf_path_query *query, int error, const struct cmf_paths *paths);
	u32 cookie;
	int sa_id;
	struct ib_sa_query *sa_query;
};

void cmf_paths_init(void);
void cmf_paths_exit(void);
int cmf_path_query_start(struct cmf_path_query *query, struct ib_device *ib,
			 const struct cmf_route *route, u8 tos, unsigned long timeout_ms);
void cmf_path_query_cancel(struct cmf_path_query *query);

#endif /* CMF_PATH_H */
