// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * deep_bind deep|plain LIBRARY ARGUMENT...
 *
 * Opens a library with or without RTLD_DEEPBIND, and calls its main(). It brings no librdmacm
 * itself, and has its own directory as its RUNPATH.
 */
#include <dlfcn.h>
#include <err.h>
#include <string.h>

int main(int argc, char **argv)
{
	int (*start)(int argc, char **argv);
	void *library;

	if (argc < 3)
		errx(2, "usage: deep_bind deep|plain LIBRARY ARGUMENT...");
	library = dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND));
	start = library ? dlsym(library, "main") : NULL;
	if (!start)
		errx(1, "%s", dlerror());
	return start(argc - 2, argv + 2);
}
