/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the kernel spends: memory, CM messages, and lines of its log. */
#ifndef SELFTESTS_METERS_H
#define SELFTESTS_METERS_H

/* Valid until the next call */
const char *path_in(const char *directory, const char *name);
/* From the first line that starts with @name */
long read_named_number(const char *path, const char *name);

/* All slab memory. It means little with KASAN, or for fewer than thousands of objects. */
long slab_bytes(void);
/* Exactly what is in use in the caches that hold requests and their ib_cm ids. It is slow. */
long request_bytes(void);
/* The same for the caches whose directories in sysfs match @pattern */
long bytes_in_caches(const char *pattern);

/* How many messages of a kind, such as "rej", ib_cm has sent from a device */
long cm_messages_sent(const char *device, const char *kind);

/* Returns a descriptor for the second function, which checks that nothing was logged since. */
int watch_kernel_log(void);
void assert_kernel_log_quiet(int log);

#endif
