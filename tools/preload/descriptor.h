/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Which descriptors are channels. Looking up needs no lock, and is safe in a signal handler. */
#ifndef PRELOAD_DESCRIPTOR_H
#define PRELOAD_DESCRIPTOR_H

#include <stdbool.h>

struct channel;

struct channel *descriptor_channel(int fd);
int descriptor_set(int fd, struct channel *channel);
int descriptor_next(unsigned int first, unsigned int last);
void descriptor_make_room(int fd);
/* For the result of a call that makes a descriptor */
bool descriptor_retry(int fd);
int descriptor_move_aside(int fd);

#endif
