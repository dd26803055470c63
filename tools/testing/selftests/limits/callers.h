/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kinds of process that may call the module, and descriptors passed between them. */
#ifndef SELFTESTS_CALLERS_H
#define SELFTESTS_CALLERS_H

#include <stdbool.h>
#include <sys/types.h>

#define OWNER		1000
#define STRANGER	1001
#define NAMED_GROUP	2000
#define OTHER_GROUP	2001
/* The IDs that a user namespace of enter_user_namespace() has, from 0 */
#define FIRST_SUBORDINATE	100000
#define SUBORDINATES		100

/*
 * Runs a statement in a child, and waits for it. It is free to give up privileges.
 *
 *	in_child() {
 *		...
 *	}
 */
#define in_child() for (bool child = begin_child(); child; child = end_child())
bool begin_child(void);
bool end_child(void);

/* Like become_user(), but one capability stays. */
void become_user_with(uid_t user, int capability);

/* Makes @user root, with every capability, in new namespaces. @others are CLONE_ flags. */
void enter_user_namespace(uid_t user, int others);

/* Changes only the effective user, so that act_as(0) brings root back. */
void act_as(uid_t user);
/* Evaluates an expression with that effective user. */
#define as_user(user, expression) ({				\
	typeof(expression) result = (act_as(user), (expression));	\
								\
	act_as(0);						\
	result;							\
})

/* Over a Unix datagram socket. The sender's copy is closed. */
void send_descriptor(int socket, int fd);
int receive_descriptor(int socket);

#define CGROUPS "/sys/fs/cgroup"
/* Returns the directory of a new cgroup, which the caller removes. */
const char *add_cgroup(void);
void enter_cgroup(const char *cgroup);

#endif
