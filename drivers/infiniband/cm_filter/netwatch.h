/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_NETWATCH_H
#define CMF_NETWATCH_H

#include <linux/if_ether.h>

#include "connection.h"

/* A watch on the MAC address of a connection's peer. Zeroed at first. */
struct cmf_peer_watch {
	struct hlist_node node;
	struct cmf_conn *conn;
	u8 mac[ETH_ALEN];
};

int cmf_netwatch_init(void);
void cmf_netwatch_exit(void);
void cmf_peer_watch_start(struct cmf_peer_watch *watch, struct cmf_conn *conn, const u8 *mac);
void cmf_peer_watch_read(const struct cmf_peer_watch *watch, u8 *mac);
void cmf_peer_watch_stop(struct cmf_peer_watch *watch);

#endif /* CMF_NETWATCH_H */
