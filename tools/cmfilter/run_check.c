// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Refusing commands that can be seen to lose the preload or its settings, and so the filter. */
#include <fcntl.h>
#include <getopt.h>
#include <link.h>
#include <paths.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "command.h"

/* The kernel's limits for "#!" */
#define SCRIPT_LINE_SIZE	256
#define MAX_INTERPRETERS	5

union file_start {
	ElfW(Ehdr) elf;
	char line[SCRIPT_LINE_SIZE + 1];
};

/* Lists of words have a space before and after each. */
static const char shells[] = " sh bash dash ksh zsh ";
static const char shell_settings[] = " cd export set ulimit umask ";
static const char launchers[] = " srun mpiexec mpirun mpiexec.hydra mpiexec.mpich mpirun.mpich ";
/* These give their command an environment of their own making. */
static const char user_switchers[] = " sudo sudo-rs su doas pkexec run0 ksu sg newgrp ";
static const char remote_starters[] = " ssh rsh systemctl machinectl docker podman ";

/*
 * Programs that run the first of their arguments that names a program.
 * @takes_name: options whose value could be mistaken for that
 * @drops: arguments that lose the preload
 */
static const struct wrapper {
	const char *names;
	const char *takes_name;
	const char *drops;
} wrappers[] = {
	{ " nice nohup setsid timeout stdbuf taskset chrt ionice choom prlimit numactl flock time ",
	  "", "" },
	{ " unshare nsenter setarch xargs command ", "", "" },
	{ " strace ltrace ", " -e -o -u ", "" },
	{ " ip ", " exec ", "" },
	{ " exec ", " -a ", " -c " },
	{ " setpriv ", " --reuid --regid --groups ", " --reset-env --ruid --euid --rgid --egid " },
	{ " runuser ", " -u --user -g --group -G --supp-group ", " - -l --login " },
	{ " systemd-run ", " -u --unit --uid --gid ", "" },
	{ " cmfilter ", " --group --owner ", " listen " },
};

struct check {
	const char *preload;
	/* PATH, as the program that is being looked at would have it */
	const char *search_path;
	int interpreters;
	/* It runs in a directory that could not be entered here. */
	bool directory_is_unknown;
};

static void check_command(struct check check, char **command);

/* An option counts without its "=VALUE". */
static bool is_among(const char *word, const char *list)
{
	char padded[32];

	return snprintf(padded, sizeof(padded), " %.*s ", (int)strcspn(word, "="), word) <
	       (int)sizeof(padded) && strstr(list, padded);
}

static bool makes_new_environment(const char *name)
{
	return is_among(name, user_switchers) || is_among(name, remote_starters);
}

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

/* Searches like execvp(), so that the file we check is the file that runs. */
static int find_program(char found[PATH_MAX], const char *name, const char *search_path)
{
	const char *entry = search_path ?: _PATH_DEFPATH;
	int error = -ENOENT;

	if (!*name || strchr(name, '/')) {
		snprintf(found, PATH_MAX, "%s", name);
		return check_executable(name);
	}
	do {
		int len = (int)strcspn(entry, ":"), ret;

		snprintf(found, PATH_MAX, "%.*s/%s", len ?: 1, len ? entry : ".", name);
		ret = check_executable(found);
		if (!ret || ret == -EACCES)
			error = ret;
		entry += len;
	} while (error && *entry++);
	return error;
}

const char *must_find_program(const char *name, const char *search_path)
{
	static char path[PATH_MAX];
	int ret = find_program(path, name, search_path);

	if (ret)
		fail_to_run(name, ret);
	return path;
}

static void __noreturn refuse(const char *path, const char *cause, const char *remedy)
{
	fail("%s %s, so it would escape the preload and the filter; %s", path, cause, remedy);
}

static void __noreturn refuse_wrapper(const char *wrapper, const char *argument)
{
	fail("'%s%s%s' would lose the preload or its settings, and so the filter; %s", wrapper,
	     *argument ? " " : "", argument, "put 'cmfilter run' after that, next to the program");
}

static int open_and_read(const char *path, union file_start *start)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	memset(start, 0, sizeof(*start));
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

/* For a script, what counts is its interpreter, which gets the rest of the line as one word. */
static void check_file(struct check check, const char *path)
{
	union file_start start;
	int fd = open_and_read(path, &start), ret;
	char *line = start.line, *interpreter;

	if (!memcmp(start.elf.e_ident, ELFMAG, SELFMAG))
		check_binary(fd, path, &start, check.preload);
	close(fd);
	if (strncmp(line, "#!", 2) != 0 || check.interpreters++ == MAX_INTERPRETERS)
		return;

	line[strcspn(line, "\n")] = '\0';
	line += strspn(line + 2, " \t") + 2;
	interpreter = strsep(&line, " \t");
	ret = *interpreter ? check_executable(interpreter) : 0;
	if (ret)
		fail_to_run(interpreter, ret);
	if (line)
		line += strspn(line, " \t");
	check_command(check, (char *[]){ interpreter, line, NULL });
}

/*
 * Copies the first command of @text into @words, without its quotes, and returns what follows it.
 * @bytes has room for @text.
 */
static const char *split_command(const char *text, char **words, char *bytes)
{
	char quote = 0, previous = ' ';

	for (*words = NULL; *text; previous = *text++) {
		if (!quote && strchr(";&|\n", *text) && !strchr("<>", previous))
			break;
		if (!quote && strchr(" \t", *text)) {
			bytes += !!*words;
			words += !!*words;
			*words = NULL;
			continue;
		}
		if (!*words)
			*words = bytes;
		if (quote ? *text == quote : *text == '"' || *text == '\'')
			quote ^= *text;
		else
			*bytes++ = *text;
		*bytes = '\0';
	}
	words[!!*words] = NULL;
	return text + strspn(text, ";&| \t\n");
}

/*
 * Checks "env", the words of @text and then @rest. Of several commands, any may be a mere side
 * step, so @text counts only if it is one, apart from the shell's settings before it.
 */
static void check_words(struct check check, const char *text, char **rest)
{
	size_t count = 0, room = strlen(text) + 3;
	char *bytes = must_allocate(room), **words;

	for (char **word = rest; *word; word++)
		room++;
	words = must_allocate(room * sizeof(*words));
	words[0] = "env";
	do {
		text = split_command(text, words + 1, bytes);
		if (words[1] && !strcmp(words[1], "cd"))
			check.directory_is_unknown = check.directory_is_unknown || !words[2] ||
						     chdir(words[2]);
	} while (*text && words[1] && is_among(words[1], shell_settings));

	while (words[count])
		count++;
	while (*rest)
		words[count++] = *rest++;
	words[count] = NULL;
	if (!*text)
		check_command(check, words);
	free(bytes);
	free(words);
}

static void check_env(struct check check, char **command)
{
	static const struct option options[] = {
		{ "ignore-environment", no_argument, NULL, 'i' },
		{ "unset", required_argument, NULL, 'u' },
		{ "split-string", required_argument, NULL, 'S' },
		{ "chdir", required_argument, NULL, 'C' },
		{}
	};
	int count = 0, code;

	while (command[count])
		count++;
	optind = 0;
	while ((code = getopt_long(count, command, "+:iu:S:C:a:", options, NULL)) != -1) {
		if (code == 'i')
			refuse_wrapper("env", "-i");
		if (code == 'u' && (!strcmp(optarg, "LD_PRELOAD") || rule_is_variable(optarg)))
			refuse_wrapper("env -u", optarg);
		if (code == 'C')
			check.directory_is_unknown = check.directory_is_unknown || chdir(optarg);
		if (code == 'S') {
			check_words(check, optarg, command + optind);
			return;
		}
	}
	command += optind;
	if (*command && !strcmp(*command, "-"))
		refuse_wrapper("env", "-");
	for (; *command && strchr(*command, '='); command++) {
		const char *value = strchr(*command, '=') + 1;

		if (rule_is_variable(*command) ||
		    (is_among(*command, " LD_PRELOAD ") && !strstr(value, check.preload) &&
		     !strstr(value, "LD_PRELOAD")))
			refuse_wrapper(*command, "");
		if (is_among(*command, " PATH ") && !strchr(value, '$'))
			check.search_path = value;
	}
	if (*command)
		check_command(check, command);
}

static void check_shell(struct check check, char **command)
{
	bool has_text = false;

	for (command++; *command && (**command == '-' || **command == '+'); command++) {
		if ((*command)[1] == '-')
			continue;
		has_text |= !!strchr(*command, 'c');
		if (strpbrk(*command, "oO") && command[1])
			command++;
	}
	if (has_text && *command)
		check_words(check, *command, (char *[]){ NULL });
}

/* @list is the value of srun's --export. */
static bool exports_settings(const char *list)
{
	bool has_preload = false, has_rule = false;

	for (const char *item = list; *item; item += strspn(item, ",")) {
		size_t length = strcspn(item, ",=");

		if (length == strlen("ALL") && !strncasecmp(item, "ALL", length))
			return true;
		has_preload |= length == strlen("LD_PRELOAD") && strstr(item, "LD_PRELOAD") == item;
		has_rule |= rule_is_variable(item);
		item += strcspn(item, ",");
	}
	return has_preload && has_rule;
}

/* Their options are too many to know, so the program is the first word that names one. */
static void check_launcher(struct check check, const char *name, char **command)
{
	char path[PATH_MAX];

	for (char **word = command + 1; *word; word++) {
		const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : word[1];

		if (**word != '-' && !find_program(path, *word, check.search_path))
			break;
		if (is_among(*word, " -genvnone -envnone ") ||
		    (!strcmp(name, "srun") && is_among(*word, " --export ") && value &&
		     !exports_settings(value)))
			refuse_wrapper(name, *word);
	}
}

static void check_wrapper(struct check check, const struct wrapper *wrapper, char **command)
{
	const char *name = basename(command[0]);
	/* Only in a scope is the command its own child. */
	bool loses = !strcmp(name, "systemd-run");
	char path[PATH_MAX];

	while (*++command) {
		if (is_among(*command, wrapper->drops))
			refuse_wrapper(name, *command);
		if (!strcmp(name, "flock") && is_among(*command, " -c --command ") && command[1]) {
			check_words(check, command[1], (char *[]){ NULL });
			return;
		}
		if (makes_new_environment(*command) ||
		    (**command != '-' && !is_among(*command, wrapper->takes_name) &&
		     !find_program(path, *command, check.search_path)))
			break;
		loses &= strcmp(*command, "--scope") != 0;
		if (is_among(*command, wrapper->takes_name) && !strchr(*command, '=') && command[1])
			command++;
	}
	if (loses)
		refuse_wrapper(name, "");
	if (*command)
		check_command(check, command);
}

/* A program that is not found here is left to whoever starts it. */
static void check_command(struct check check, char **command)
{
	const char *name = basename(command[0]);
	char path[PATH_MAX];

	if (makes_new_environment(name))
		refuse_wrapper(name, "");
	if (!find_program(path, command[0], check.search_path) &&
	    (*path == '/' || !check.directory_is_unknown))
		check_file(check, path);

	if (!strcmp(name, "env"))
		check_env(check, command);
	if (is_among(name, shells))
		check_shell(check, command);
	if (is_among(name, launchers))
		check_launcher(check, name, command);
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (is_among(name, wrappers[i].names))
			check_wrapper(check, &wrappers[i], command);
}

void check_takes_preload(char **command, const char *preload)
{
	/* The checks follow the command into other directories. */
	int directory = open(".", O_PATH | O_CLOEXEC);
	struct check check = { preload, getenv("PATH"), .directory_is_unknown = directory < 0 };

	check_command(check, command);
	if (directory >= 0 && (fchdir(directory) || close(directory)))
		fail("cannot return to the working directory: %s", strerror(errno));
}
