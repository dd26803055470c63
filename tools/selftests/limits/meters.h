/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the kernel spends: memory, and lines of its log. */
#ifndef SELFTESTS_METERS_H
#define SELFTESTS_METERS_H

long read_number(const char *path);
void write_text(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Bytes in use in the caches that hold files, and the objects of ib_cm and the module */
long slab_bytes(void);

/* Returns a descriptor for the second function, which checks that nothing was logged since. */
int watch_kernel_log(void);
void assert_kernel_log_quiet(int log);

#endif
