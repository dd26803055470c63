/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Loading and unloading the module under test, without starting a program. */
#ifndef STRESS_MODULE_H
#define STRESS_MODULE_H

const char *module_file(void);
/* Returns 0 or a negative errno. What the module needs must be loaded already. */
int load_module(void);
/* Waits for its last descriptor to be closed. */
void unload_module(void);

#endif
