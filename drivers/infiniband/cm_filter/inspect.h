/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_INSPECT_H
#define CMF_INSPECT_H

#include "listener.h"

struct seq_file;

/* The longest structure or record that a caller may claim to have. */
#define CMF_MAX_USER_SIZE 4096

int cmf_list_services(struct net *net, struct cmf_list_args *args);
int cmf_list_devices(struct net *net, struct cmf_list_args *args);
int cmf_list_members(struct net *net, struct cmf_list_args *args);
int cmf_list_refusals(struct net *net, struct cmf_list_args *args);
int cmf_list_connections(struct net *net, struct cmf_list_args *args);
int cmf_explain(struct net *net, struct cmf_explain_args *args);

void cmf_show_listener(struct seq_file *out, const struct cmf_listener *listener);
void cmf_show_conn(struct seq_file *out, struct cmf_conn *conn);

#endif /* CMF_INSPECT_H */
