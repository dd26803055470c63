/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Steps for cm_trace's scenarios. Each ends the program if it does not go as planned. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../../support/cm_steps.h"
#include "../../support/release.h"

struct scenario {
	const char *name;
	void (*play)(void);
	struct scenario *next;
};

extern struct scenario *scenarios;

#define SCENARIO(name)								\
	static void play_##name(void);						\
	static void __attribute__((constructor)) register_##name(void)		\
	{									\
		static struct scenario scenario = { #name, play_##name, NULL };	\
										\
		scenario.next = scenarios;					\
		scenarios = &scenario;						\
	}									\
	static void play_##name(void)

#define SHOW(call) printf("%s: %s\n", #call, (call) ? strerror(errno) : "ok")

struct pair {
	struct rdma_cm_id *server;
	struct rdma_cm_id *client;
};

/* As in /proc/PID/stat */
enum task_state {
	ASLEEP = 'S',
	STOPPED = 'T',
};

extern const char *host;
extern int port;
extern _Atomic uint32_t next_qp_num;

void use_own_qp_nums(void);
struct rdma_cm_id *listen_on(struct rdma_cm_id *id, const char *text, int port_number);
struct rdma_cm_id *new_listener(struct rdma_event_channel *channel);
struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *text, int port_number);
struct rdma_conn_param *parameters(const char *data);
struct rdma_cm_id *send_request(struct rdma_event_channel *channel, const char *data);
void confirm(struct rdma_cm_id *client);
void establish(struct pair pair);
struct pair request_pair(struct rdma_cm_id *listener);
struct pair connect_pair(struct rdma_cm_id *listener);
void round_trip(void);
bool readable(int fd, int timeout_ms);
void reap(pid_t child);
void wait_for_state(pid_t task, enum task_state state);

/* show.c */
void show_path(const struct ibv_sa_path_rec *path);
void show_route(struct rdma_cm_id *id);
void show_qp_attr(struct rdma_cm_id *id, enum ibv_qp_state state);

#endif
