/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The two kinds of attempt. Each does all of the command's work, or returns why it got no reply. */
#ifndef CMFILTER_CONNECT_H
#define CMFILTER_CONNECT_H

#include "client.h"

int connect_reliable(struct client *client);
int connect_datagram(struct client *client);

#endif
