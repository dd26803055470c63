/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_OUTGOING_H
#define CMF_OUTGOING_H

#include "connection.h"

struct cmf_conn *cmf_outgoing_create(const struct cmf_resolve_args *args, struct net *net,
				     wait_queue_head_t *wait);
int cmf_outgoing_connect(struct cmf_conn *conn, const struct cmf_message *request);
int cmf_outgoing_confirm(struct cmf_conn *conn);
void cmf_outgoing_close(struct cmf_conn *conn);

#endif /* CMF_OUTGOING_H */
