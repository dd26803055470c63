/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Child processes and descriptors. A failed check in a child fails the test. */
#ifndef SELFTESTS_PROCESS_H
#define SELFTESTS_PROCESS_H

#include <sys/resource.h>
#include <sys/types.h>

/* Like fork(). A child ends with _exit(), or in wait_to_be_killed(). */
pid_t fork_child(void);
_Noreturn void wait_to_be_killed(void);
void expect_success(pid_t child);
void kill_child(pid_t child);

/* Moves a descriptor into a new, idle child, so that it alone has the object. */
pid_t give_to_child(int fd);

/* Waits until a process or thread sleeps in the given system call. */
void wait_until_blocked(pid_t task, long system_call);

/* Gives up root, and with it every capability. */
void become_user(uid_t user, gid_t group);

void allow_descriptors(rlim_t count);
void set_blocking(int fd);

#endif
