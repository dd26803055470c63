// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The system, as the fuzzed code sees it. build.mk renames the C library's functions to these. */
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fakes.h"

struct input input;
char printed[65536];
char exported[2048];
jmp_buf ended;

static FILE *capture, *real_stdout, *real_stderr, *stream;
static __thread bool attempting;
static const void *blocks[65536];
static size_t block_count;
static int status, file = -1;

void __sanitizer_malloc_hook(const void *block, size_t size __attribute__((unused)))
{
	if (attempting && block_count < ARRAY_SIZE(blocks))
		blocks[block_count++] = block;
}

void begin_attempt(void)
{
	if (!capture) {
		capture = real_fmemopen(printed, sizeof(printed), "w");
		setbuf(capture, NULL);
		real_stdout = stdout;
		real_stderr = stderr;
	}
	rewind(capture);
	stdout = capture;
	stderr = capture;
	status = RETURNED;
	block_count = 0;
	attempting = true;
}

/* Gives back what the end of a process would. After a return, that is a leak. */
void exit(int code)
{
	attempting = false;
	if (stream && __sanitizer_get_ownership(stream))
		fclose(stream);
	while (block_count--)
		if (__sanitizer_get_ownership(blocks[block_count]))
			free((void *)blocks[block_count]);
	close(file);
	status = code;
	longjmp(ended, 1);
}

int end_attempt(void)
{
	attempting = false;
	printed[ftell(capture)] = '\0';
	stdout = real_stdout;
	stderr = real_stderr;
	stream = NULL;
	file = -1;
	/* Text stays text, and a failure is one line. */
	for (const char *c = printed; *c; c++)
		assert((*c >= ' ' && *c <= '~') || *c == '\n');
	assert(status <= 0 || strcspn(printed, "\n") + 1 == strlen(printed));
	return status;
}

FILE *fmemopen(void *buffer, size_t size, const char *mode)
{
	stream = real_fmemopen(buffer, size, mode);
	return stream;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

FILE *fopen(const char *path, const char *mode)
{
	return fmemopen((void *)input.file.start, span_len(input.file), "r");
}

/* Every name that does not start with a digit is an empty program, but "file" has the input's. */
int access(const char *path, int mode)
{
	errno = ENOENT;
	return *basename(path) > '9' ? 0 : -1;
}

int stat(const char *path, struct stat *result)
{
	*result = (struct stat){ .st_mode = S_IFREG };
	return access(path, F_OK);
}

int chdir(const char *path)
{
	return access(path, F_OK);
}

int open(const char *path, int flags, ...)
{
	if (access(path, F_OK))
		return -1;
	if (!strcmp(path, PRELOAD_PATH))
		return openat(AT_FDCWD, "/proc/self/exe", O_RDONLY);
	file = memfd_create("file", 0);
	if (!strcmp(basename(path), "file"))
		assert(pwrite(file, input.file.start, span_len(input.file), 0) >= 0);
	return file;
}

char *getenv(const char *name)
{
	for (char **line = input.lines; *line; line++)
		if (!strncmp(*line, name, strlen(name)) && (*line)[strlen(name)] == '=')
			return *line + strlen(name) + 1;
	return NULL;
}

int setenv(const char *name, const char *value, int overwrite)
{
	snprintf(exported, sizeof(exported), "%s", value);
	return 0;
}

int getsockopt(int fd, int level, int name, void *value, socklen_t *len)
{
	memset(value, 0, *len);
	return 0;
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **results)
{
	/* The resolver would take a mistyped address for another one. */
	assert(name[strspn(name, "0123456789.")]);
	return EAI_NONAME;
}

unsigned int if_nametoindex(const char *name)
{
	return !strcmp(name, "eth0");
}

char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	return index == 1 ? memcpy(name, "eth0", sizeof("eth0")) : NULL;
}

struct passwd *getpwnam(const char *name)
{
	return NULL;
}

struct group *getgrnam(const char *name)
{
	return NULL;
}

/* In place of devices.c */
void set_device(struct cmf_listen_args *args, const char *name, uint8_t port_num)
{
	args->filter.flags |= CMF_FILTER_DEVICE;
	memcpy(args->place.device_name, name, strlen(name) + 1);
	args->place.port_num = port_num;
}

const char *device_name(uint32_t index)
{
	return "rxe0";
}
