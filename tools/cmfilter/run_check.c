// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Refusing programs that the loader would start without the preload, and so unfiltered. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <paths.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "message.h"
#include "run.h"

/* The kernel's limits for "#!" */
#define SCRIPT_LINE_SIZE	256
#define MAX_INTERPRETERS	5

union file_start {
	ElfW(Ehdr) elf;
	char line[SCRIPT_LINE_SIZE + 1];
};

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

/* Searches like execvp(), so that the file we check is the file that runs. */
const char *find_program(const char *name)
{
	const char *entry = getenv("PATH") ?: _PATH_DEFPATH;
	int error = -ENOENT;
	char *path;

	if (!*name || strchr(name, '/')) {
		error = check_executable(name);
		if (error)
			fail_to_run(name, error);
		return name;
	}
	do {
		int len = (int)strcspn(entry, ":"), ret;

		if (asprintf(&path, "%.*s/%s", len ?: 1, len ? entry : ".", name) < 0)
			fail("out of memory");
		ret = check_executable(path);
		if (!ret)
			return path;
		if (ret == -EACCES)
			error = ret;
		free(path);
		entry += len;
	} while (*entry++);
	fail_to_run(name, error);
}

static void __noreturn refuse(const char *path, const char *cause, const char *remedy)
{
	fail("%s %s, so it would escape the preload and the filter; %s", path, cause, remedy);
}

static int open_and_read(const char *path, union file_start *start)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	memset(start, 0, sizeof(*start));
	if (fd < 0 && errno == ENOENT)
		fail_to_run(path, -ENOENT);
	if (fd < 0 || read(fd, start->line, SCRIPT_LINE_SIZE) < 0)
		fail("cannot read %s to see whether it takes a preload: %s", path, strerror(errno));
	return fd;
}

static void check_privileges(int fd, const char *path)
{
	static const char remedy[] = "run a copy without that";
	struct stat status;

	if (fstat(fd, &status))
		fail_to_run(path, -errno);
	if (status.st_mode & S_ISUID)
		refuse(path, "is setuid", remedy);
	if (status.st_mode & S_ISGID)
		refuse(path, "is setgid", remedy);
	if (fgetxattr(fd, "security.capability", NULL, 0) > 0)
		refuse(path, "has file capabilities", remedy);
	if (getuid() != geteuid() || getgid() != getegid())
		refuse(path, "would have differing real and effective IDs", "make them equal");
}

static bool has_loader(int fd, const union file_start *start)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; i < start->elf.e_phnum; i++) {
		off_t offset = (off_t)(start->elf.e_phoff + i * start->elf.e_phentsize);

		if (pread(fd, &segment, sizeof(segment), offset) == sizeof(segment) &&
		    segment.p_type == PT_INTERP)
			return true;
	}
	return false;
}

static void check_binary(int fd, const char *path, const union file_start *start,
			 const char *preload)
{
	union file_start ours;

	close(open_and_read(preload, &ours));
	if (start->elf.e_ident[EI_CLASS] != ours.elf.e_ident[EI_CLASS] ||
	    start->elf.e_machine != ours.elf.e_machine)
		refuse(path, "is for another architecture", "use a cmfilter built for that one");
	if (!has_loader(fd, start))
		refuse(path, "is statically linked", "use a dynamically linked build");
	check_privileges(fd, path);
}

/* For a script, what counts is its interpreter. */
void check_takes_preload(const char *program, const char *preload)
{
	char interpreter[SCRIPT_LINE_SIZE + 1];

	for (int depth = 0; depth <= MAX_INTERPRETERS; depth++) {
		union file_start start;
		int fd = open_and_read(program, &start);

		if (!memcmp(start.elf.e_ident, ELFMAG, SELFMAG))
			check_binary(fd, program, &start, preload);
		close(fd);
		if (sscanf(start.line, "#! %256s", interpreter) != 1)
			return;
		program = interpreter;
	}
}
