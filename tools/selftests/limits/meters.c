// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <glob.h>
#include <stdarg.h>

#include "../support/selftest.h"
#include "meters.h"

#define REQUEST_CACHES	"/sys/kernel/slab/{kmalloc-[12]k,cmf_*}"
#define PATH_SIZE	128

long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[32];

	ck_assert_msg(file && fgets(line, sizeof(line), file), "cannot read %s", path);
	fclose(file);
	return strtol(line, NULL, 10);
}

void write_text(const char *path, const char *format, ...)
{
	FILE *file = fopen(path, "we");
	va_list arguments;

	ck_assert_msg(file, "cannot open %s: %s", path, strerror(errno));
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	ck_assert_msg(!fclose(file), "cannot write %s: %s", path, strerror(errno));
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

static const char *cache_file(char path[PATH_SIZE], const char *cache, const char *name)
{
	snprintf(path, PATH_SIZE, "%s/%s", cache, name);
	return path;
}

static long cache_bytes(const char *cache)
{
	char path[PATH_SIZE];
	long objects;

	/* Otherwise KASAN's quarantine and each processor's spare objects count as used. */
	write_text(cache_file(path, cache, "shrink"), "1");
	objects = read_number(cache_file(path, cache, "objects"));
	return objects * read_number(cache_file(path, cache, "object_size"));
}

long request_bytes(void)
{
	long total = 0;
	glob_t caches;

	ck_assert_int_eq(glob(REQUEST_CACHES, GLOB_BRACE, NULL, &caches), 0);
	for (size_t i = 0; i < caches.gl_pathc; i++)
		total += cache_bytes(caches.gl_pathv[i]);
	globfree(&caches);
	return total;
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
