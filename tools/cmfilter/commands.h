/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The subcommands. Each gets its name in argv[0], and returns the exit status. */
#ifndef CMFILTER_COMMANDS_H
#define CMFILTER_COMMANDS_H

int cmd_listen(int argc, char **argv);
int cmd_connect(int argc, char **argv);
int cmd_hold(int argc, char **argv);
int cmd_run(int argc, char **argv);
int cmd_pause(int argc, char **argv);
int cmd_resume(int argc, char **argv);
int cmd_connections(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_metrics(int argc, char **argv);
int cmd_list(int argc, char **argv);
int cmd_explain(int argc, char **argv);

#endif
