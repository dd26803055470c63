/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Choosing who serves a write() to a channel. */
#ifndef PRELOAD_COMMAND_H
#define PRELOAD_COMMAND_H

#include <sys/types.h>

/* Takes the lock, and returns what write() does. */
ssize_t command_write(int fd, const void *buffer, size_t length);

#endif
