// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <glob.h>

#include "../support/selftest.h"
#include "meters.h"

#define REQUEST_CACHES	"/sys/kernel/slab/{kmalloc-[12]k,cmf_*}"

const char *path_in(const char *directory, const char *name)
{
	static char path[256];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return path;
}

long read_named_number(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	long number = -1;
	char line[128];

	ck_assert_msg(file, "cannot open %s: %s", path, strerror(errno));
	while (number < 0 && fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			number = strtol(line + strlen(name), NULL, 10);
	fclose(file);
	ck_assert_msg(number >= 0, "%s has no %s", path, name);
	return number;
}

long slab_bytes(void)
{
	return read_named_number("/proc/meminfo", "Slab:") * 1024;
}

static long cache_bytes(const char *cache)
{
	long objects;

	/* Otherwise KASAN's quarantine and each processor's spare objects count as used. */
	write_text(path_in(cache, "shrink"), "1");
	objects = read_number(path_in(cache, "objects"));
	return objects * read_number(path_in(cache, "object_size"));
}

long bytes_in_caches(const char *pattern)
{
	long total = 0;
	glob_t caches;

	ck_assert_int_eq(glob(pattern, GLOB_BRACE, NULL, &caches), 0);
	for (size_t i = 0; i < caches.gl_pathc; i++)
		total += cache_bytes(caches.gl_pathv[i]);
	globfree(&caches);
	return total;
}

long request_bytes(void)
{
	return bytes_in_caches(REQUEST_CACHES);
}

long cm_messages_sent(const char *device, const char *kind)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/cm_tx_msgs/%s", device,
		 kind);
	return read_number(path);
}

int watch_kernel_log(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	ck_assert_int_ge(log, 0);
	ck_assert_int_eq(lseek(log, 0, SEEK_END), 0);
	return log;
}

/* The kernel says these once each, when a busy host stalls the emulator. */
static bool is_about_the_host(const char *record)
{
	return strstr(record, "hrtimer: ") || strstr(record, "clocksource") ||
	       strstr(record, "sched: ") || strstr(record, "random: ");
}

void assert_kernel_log_quiet(int log)
{
	char record[2048];
	ssize_t len;

	while ((len = read(log, record, sizeof(record) - 1)) > 0) {
		record[len] = '\0';
		ck_assert_msg(is_about_the_host(record), "the kernel logged: %s", record);
	}
	ck_assert_int_eq(errno, EAGAIN);
	close(log);
}
