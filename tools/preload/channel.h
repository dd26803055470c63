/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Event channels. librdmacm opens the rdma_cm device once for each. The program gets an
 * epoll descriptor instead, which watches that device and our listeners and connections.
 *
 * One lock covers all channels and ids. Nothing waits for an event under it, and calls on
 * other descriptors never take it. The preload's functions need it held unless their
 * header says otherwise, and return a negative errno on failure.
 */
#ifndef PRELOAD_CHANNEL_H
#define PRELOAD_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* In the epoll set, where every other source is an id's handle */
#define DEVICE_SOURCE UINT64_MAX

/**
 * struct channel - one event channel
 * @device: the rdma_cm device, non-blocking and hidden from the program
 * @descriptors: how many of the program's descriptors name the channel
 * @serial: tells it from a later channel with the same descriptor
 * @device_turn: when an event last came from @device
 * @ids: the ids whose events it gets
 */
struct channel {
	int device;
	unsigned int descriptors;
	uint64_t serial;
	uint64_t device_turn;

	LIST_HEAD(, id) ids;
};

void preload_lock(void);
void preload_unlock(void);

void channel_poll_device_again(const struct channel *channel, int fd);

/* These take the lock themselves, or need none. */
uint64_t channel_last_serial(void);
bool channel_is_device(const char *path);
int channel_open(const char *path, int flags);
int channel_device(int fd);
int channel_duplicated(int from, int to);
void channel_closing(unsigned int first, unsigned int last);

#endif
