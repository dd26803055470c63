/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What all of the preload uses: the C library, the settings, the lock and descriptors.
 *
 * One lock covers all channels and ids. Nothing waits for an event under it, and it keeps errno.
 * Functions need it held unless their header says otherwise, and return a negative errno on
 * failure.
 */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools.h"

#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned int first, unsigned int last, int flags);
void closefrom(int first);

#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif

/* libc.c: the C library's own version of a function that the preload replaces. No lock. */
enum libc_function {
	LIBC_open,
	LIBC_open64,
	LIBC_fstat,
	LIBC_fstat64,
	LIBC_write,
	LIBC_close,
	LIBC_closefrom,
	LIBC_dup,
	LIBC_dup2,
	LIBC_dup3,
	LIBC_fcntl,
	LIBC_fcntl64,
	LIBC_dlopen,
	LIBC_FUNCTIONS,
};

void *libc_find(enum libc_function function);

#define libc(name) ((typeof(name) *)libc_find(LIBC_##name))

/* settings.c: the rules that this process was started with. No lock. */
bool settings_active(void);
const struct rule *settings_find(uint16_t port);
const struct rule *settings_pinned(void);
/* NULL outside a job. The other two are for within one. */
const struct job_rule *settings_job(void);
bool settings_host_port(uint16_t port);
void settings_report_use(void);

/**
 * struct hidden - a descriptor that the program does not know of; it must not move while open
 * @open: there is one
 * @number: for descriptor.c alone, since the program may have closed it; see hidden_fd()
 * @checked: the hold of the lock in which @number was last found to be ours
 */
struct hidden {
	bool open;
	int number;
	uint64_t checked;
};

/**
 * struct channel - one event channel
 * @bare: there was no module, so it is rdma_cm's own and only that can have events
 * @device_number: that of rdma_cm's device
 * @descriptors: how many of the program's descriptors name it
 * @fd: the one of them that the current call came through
 * @serial: tells it from a later channel with the same descriptor
 * @ids: the ids whose events it gets
 * @path: by which the program opened rdma_cm's device
 *
 * librdmacm opens the rdma_cm device once for each. The program gets a channel of the module
 * instead, which passes commands on to that device and has our events too.
 */
struct channel {
	bool bare;
	dev_t device_number;
	unsigned int descriptors;
	int fd;
	uint64_t serial;

	LIST_HEAD(, id) ids;
	char path[];
};

/* descriptor.c: these need no lock, and are safe in a signal handler. */
void preload_lock(void);
void lock_for_fork(void);
void unlock_after_fork(void);
bool is_channel(int fd);
bool is_hidden(int fd);
/* Whether @fd can be closed or replaced without the lock */
bool is_programs(int fd);
/* A child of vfork() shares our memory, but has other descriptors. */
bool owns_fd_table(void);
void note_owner(void);
void note_stderr(void);
bool has_stderr(void);
/* What @fd was last known as. Only is_channel() says whether it still is. */
struct channel *channel_at(int fd);
/* The lowest descriptor in a range that was last known as one of ours, or -1 */
int next_known_fd(unsigned int first, unsigned int last);

/* Descriptor 2 may have become a file that the program keeps data in. */
#define tell_user(...) (has_stderr() ? warning(__VA_ARGS__) : (void)0)

/* A thread has unshared its descriptors, so what one thread finds closed another may have. */
extern bool fd_tables_differ;

void preload_unlock(void);
int unclaimed_fd(int fd);
int set_channel_at(int fd, struct channel *channel);

/* Takes the result of a call that makes a descriptor, in place of any that @file had. */
int hidden_set(struct hidden *file, int fd);
bool hidden_is_intact(struct hidden *file);
/* Valid until the lock is released; -1, and a warning, if the program has closed it. */
int hidden_fd(struct hidden *file);
void hidden_close(struct hidden *file);
int hidden_make_way(int fd);

/* For the result of a call that makes a descriptor: it lacked room, and there is more now. */
bool raise_fd_limit(int fd);
int open_device(const char *path, int flags);
int open_rdma_cm(const char *path);
int open_wrapped_file(const struct channel *channel);
char read_first_byte(const char *path);

/* channel.c: the first three need no lock. */
bool is_ucma_path(const char *path);
int channel_open(const char *path, int flags);
int channel_write(int fd, const void *buffer, size_t length);
int channel_duplicated(int from, int to);
void channel_closed(int fd);
void forget_closed_channels(unsigned int first, unsigned int last);

#endif
