/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Steps for cm_trace's scenarios. Each ends the program if it does not go as planned. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define PATIENCE_MS 50000

struct scenario {
	const char *name;
	void (*play)(void);
	struct scenario *next;
};

void scenario_register(struct scenario *scenario);

#define SCENARIO(name)								\
	static void play_##name(void);						\
	static void __attribute__((constructor)) register_##name(void)		\
	{									\
		static struct scenario scenario = { #name, play_##name, NULL };	\
										\
		scenario_register(&scenario);					\
	}									\
	static void play_##name(void)

void require(bool holds, const char *text, const char *file, int line);
void show_result(int result, const char *text);

#define REQUIRE(condition)	require(condition, #condition, __FILE__, __LINE__)
#define SHOW(call)		show_result(call, #call)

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

struct sockaddr *address_of(const char *text, int port_number);
struct rdma_event_channel *new_channel(void);
struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
struct rdma_cm_id *listen_on(struct rdma_cm_id *id, const char *text, int port_number);
struct rdma_cm_id *new_listener(struct rdma_event_channel *channel);
struct rdma_cm_id *resolve(struct rdma_cm_id *id, const char *text, int port_number);
struct rdma_conn_param *parameters(const char *data);
struct rdma_cm_id *send_request(struct rdma_event_channel *channel, const char *data);
struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
void confirm(struct rdma_cm_id *client);
void establish(struct pair pair);
struct pair request_pair(struct rdma_cm_id *listener);
struct pair connect_pair(struct rdma_cm_id *listener);
void round_trip(void);
bool readable(int fd, int timeout_ms);
void wait_for_state(pid_t task, enum task_state state);

/* show.c */
void show_event(const struct rdma_cm_event *event);
void show_route(struct rdma_cm_id *id);
void show_qp_attr(struct rdma_cm_id *id, enum ibv_qp_state state);

#endif
