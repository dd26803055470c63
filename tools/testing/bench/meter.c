// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

/* Longer than ib_cm's timewait. Free under icount, which skips idle time. */
#define SETTLE_SECONDS	3

static const char *figure;
static double started_at;
static double empty_span;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* The number on the first line of the file that has @label. */
static double read_field(const char *path, const char *label)
{
	FILE *file = must_get(fopen(path, "re"));
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, label);

		if (found) {
			fclose(file);
			return strtod(found + strcspn(found, "0123456789"), NULL);
		}
	}
	errx(EXIT_FAILURE, "%s has no %s", path, label);
}

/* The clock jumps over idle time, which is therefore taken off. */
static double settled_instructions(void)
{
	double idle;

	sleep(SETTLE_SECONDS);
	idle = read_field("/proc/timer_list", ".idle_sleeptime");
	return (double)now_ns() - idle;
}

static double read_meter(void)
{
	return getenv("BENCH_ICOUNT") ? settled_instructions() : (double)now_ns();
}

/* BENCH_PERF is a directory with the FIFOs of "perf record --control", for one figure. */
static void tell_perf(const char *command)
{
	const char *path = getenv("BENCH_PERF"), *wanted = getenv("BENCH_PERF_FIGURE");
	int directory, control, ack;
	char answer[8];

	if (!path || !wanted || strcmp(wanted, figure))
		return;
	directory = must(open(path, O_PATH));
	control = must(openat(directory, "control", O_WRONLY));
	ack = must(openat(directory, "ack", O_RDONLY));
	must(write(control, command, strlen(command)));
	must(read(ack, answer, sizeof(answer)));
	close(ack);
	close(control);
	close(directory);
}

void meter_start(const char *name)
{
	double before;

	figure = name;
	/* The first reading waits out earlier work, and faults the meter's pages in. */
	read_meter();
	before = read_meter();
	started_at = read_meter();
	empty_span = started_at - before;
	tell_perf("enable\n");
}

void meter_stop(unsigned int operations)
{
	report(figure, (read_meter() - started_at - empty_span) / operations);
	tell_perf("disable\n");
}

double slab_memory(void)
{
	FILE *file = must_get(fopen("/proc/slabinfo", "re"));
	double bytes = 0;
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		char *field = line + strcspn(line, " ");
		double objects = strtod(field, &field);

		/* The next is how many there is room for. */
		strtod(field, &field);
		bytes += objects * strtod(field, NULL);
	}
	fclose(file);
	return bytes;
}

/* Large tables come from vmalloc. */
static double kernel_memory(void)
{
	return 1024 * (read_field("/proc/meminfo", "SUnreclaim:") +
		       read_field("/proc/meminfo", "VmallocUsed:"));
}

void meter_listeners(void (*add)(unsigned int listener))
{
	unsigned int added = options.listeners - 1;
	double memory;

	if (!added)
		return;
	read_meter();
	memory = kernel_memory();

	meter_start("listener_cost");
	for (unsigned int listener = 1; listener <= added; listener++)
		add(listener);
	meter_stop(added);
	report("listener_memory", (kernel_memory() - memory) / added);
}
