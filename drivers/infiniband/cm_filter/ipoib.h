/* SPDX-License-Identifier: GPL-2.0 */
/* What an IPoIB interface's addresses say about its port and its partition. */
#ifndef CMF_IPOIB_H
#define CMF_IPOIB_H

#include <linux/if_arp.h>
#include <linux/if_infiniband.h>
#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

#define CMF_IPOIB_GID_OFFSET	4
#define CMF_IPOIB_PKEY_OFFSET	8
#define CMF_PKEY_PARTITION	0x7fff

/* Anybody can give a tun device the type, but not the address. */
static inline bool cmf_is_ipoib(const struct net_device *netdev)
{
	return netdev->type == ARPHRD_INFINIBAND && netdev->addr_len == INFINIBAND_ALEN;
}

static inline const u8 *cmf_ipoib_gid(const struct net_device *netdev)
{
	return netdev->dev_addr + CMF_IPOIB_GID_OFFSET;
}

static inline u16 cmf_ipoib_pkey(const struct net_device *netdev)
{
	const u8 *pkey = netdev->broadcast + CMF_IPOIB_PKEY_OFFSET;

	return pkey[0] << 8 | pkey[1];
}

/* A bond stands in for its members. */
static inline bool cmf_ipoib_serves(const struct net_device *netdev, const u8 *gid, u16 pkey)
{
	return cmf_is_ipoib(netdev) && !netif_is_bond_slave(netdev) &&
	       !memcmp(cmf_ipoib_gid(netdev), gid, sizeof(union ib_gid)) &&
	       !((cmf_ipoib_pkey(netdev) ^ pkey) & CMF_PKEY_PARTITION);
}

#endif /* CMF_IPOIB_H */
