// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A library that is opened with RTLD_DEEPBIND, as MPItrampoline opens its MPI, takes the C
 * library's functions in place of ours, and so does a librdmacm that it brings. We then point
 * that librdmacm at ours.
 */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>

#include "preload.h"

/* Elsewhere a compiler may be unable to end a function in a jump to another library. */
#if defined(__x86_64__) || defined(__aarch64__)

static const char *const replaced[] = {
	"open", "open64", "write", "close", "fstat", "fstat64", "__fxstat", "__fxstat64",
};

/* @tags has the entries of the object's dynamic section. */
static void relocate(Elf64_Addr base, const Elf64_Addr *tags, int table_tag, int size_tag,
		     void *const *functions)
{
	const Elf64_Rela *entry = (const void *)tags[table_tag];
	const Elf64_Sym *symbols = (const void *)tags[DT_SYMTAB];

	for (size_t left = tags[size_tag] / sizeof(*entry); left; left--, entry++) {
		const char *name = (char *)tags[DT_STRTAB] +
				   symbols[ELF64_R_SYM(entry->r_info)].st_name;

		for (size_t i = 0; i < ARRAY_SIZE(replaced); i++)
			if (!strcmp(name, replaced[i]))
				*(void **)(base + entry->r_offset) = functions[i];
	}
}

static int find_librdmacm(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			  void *found)
{
	if (!strstr(basename(object->dlpi_name), "librdmacm"))
		return 0;
	*(struct dl_phdr_info *)found = *object;
	return 1;
}

static void rebind(const struct dl_phdr_info *object)
{
	Elf64_Addr page_mask = ~(Elf64_Addr)(getpagesize() - 1), start = 0, end = 0;
	Elf64_Addr tags[DT_JMPREL + 1] = {};
	void *functions[ARRAY_SIZE(replaced)];

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		Elf64_Addr address = object->dlpi_addr + segment->p_vaddr;
		const Elf64_Dyn *entry = (void *)address;

		if (segment->p_type == PT_GNU_RELRO) {
			start = address & page_mask;
			end = (address + segment->p_memsz) & page_mask;
		}
		for (; segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if ((size_t)entry->d_tag < ARRAY_SIZE(tags))
				tags[entry->d_tag] = entry->d_un.d_ptr;
	}

	/* dlsym() takes the loader's lock, under which a constructor may come for ours. */
	for (size_t i = 0; i < ARRAY_SIZE(replaced); i++)
		functions[i] = dlsym(RTLD_DEFAULT, replaced[i]);

	preload_lock();
	if (mprotect((void *)start, end - start, PROT_READ | PROT_WRITE)) {
		tell_user("a library that was opened with RTLD_DEEPBIND goes unfiltered: %s",
			  strerror(errno));
	} else {
		relocate(object->dlpi_addr, tags, DT_JMPREL, DT_PLTRELSZ, functions);
		relocate(object->dlpi_addr, tags, DT_RELA, DT_RELASZ, functions);
		mprotect((void *)start, end - start, PROT_READ);
	}
	preload_unlock();
}

/* Not by dlinfo(), which crashes on a program whose origin the loader has never needed. */
static void beside(const struct link_map *object, const char *tail, char path[PATH_MAX])
{
	char *file = *object->l_name ? strdup(object->l_name) : realpath("/proc/self/exe", NULL);
	const char *slash = file ? strrchr(file, '/') : NULL;

	if (slash)
		snprintf(path, PATH_MAX, "%.*s%s", (int)(slash - file), file, tail);
	free(file);
}

/* Where the loader would find @name for the object at @address, short of its cache; or "". */
static void search_for(const void *address, const char *name, char path[PATH_MAX])
{
	Dl_serinfo size, *list;
	void *object;
	Dl_info info;

	*path = '\0';
	if (!dladdr1(address, &info, &object, RTLD_DL_LINKMAP))
		return;
	if (!strncmp(name, "$ORIGIN/", strlen("$ORIGIN/")))
		beside(object, strchr(name, '/'), path);
	if (strchr(name, '/') || dlinfo(object, RTLD_DI_SERINFOSIZE, &size))
		return;
	list = malloc(size.dls_size);
	if (!list)
		return;

	*list = size;
	dlinfo(object, RTLD_DI_SERINFO, list);
	for (unsigned int i = 0; !*path && i < list->dls_cnt; i++) {
		const Dl_serpath *directories = list->dls_serpath;

		snprintf(path, PATH_MAX, "%s/%s", directories[i].dls_name, name);
		if (access(path, F_OK))
			*path = '\0';
	}
	free(list);
}

/* The loader takes us for the caller, so we name what only the real one would have found. */
static __attribute__((noinline)) void *open_deeply(const char *name, int flags, const void *caller)
{
	char theirs[PATH_MAX], ours[PATH_MAX];
	struct dl_phdr_info object;
	void *library, *librdmacm;

	search_for(caller, name, theirs);
	search_for(open_deeply, name, ours);
	library = libc(dlopen)(*theirs && strcmp(theirs, ours) != 0 ? theirs : name, flags);
	if (!library || !dl_iterate_phdr(find_librdmacm, &object))
		return library;

	/* This keeps it loaded, and waits for another thread that is loading it. */
	librdmacm = libc(dlopen)(object.dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
	if (librdmacm) {
		rebind(&object);
		dlclose(librdmacm);
	}
	return library;
}

void *dlopen(const char *name, int flags)
{
	if (name && (flags & RTLD_DEEPBIND) && settings_active())
		return open_deeply(name, flags, __builtin_return_address(0));
	return libc(dlopen)(name, flags);
}

#endif
