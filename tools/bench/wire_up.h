/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef WIRE_UP_H
#define WIRE_UP_H

/* A rank connects to @outgoing ranks that follow it, and accepts @incoming. */
struct rank {
	unsigned int number;
	unsigned int outgoing;
	unsigned int incoming;
};

/* One way to wire up. connect() returns once all the rank's connections stand. */
struct wiring {
	void (*listen)(const struct rank *rank);
	void (*connect)(const struct rank *rank);
};

extern const struct wiring filter_wiring;
extern const struct wiring rdma_cm_wiring;

unsigned int peer_of(const struct rank *rank, unsigned int connection);

#endif /* WIRE_UP_H */
