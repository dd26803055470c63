/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_QP_ATTR_H
#define CMF_QP_ATTR_H

#include "connection.h"

int cmf_conn_qp_attr(struct cmf_conn *conn, struct cmf_qp_attr_args *args);
int cmf_conn_query(struct cmf_conn *conn, struct cmf_query_args *args);

#endif /* CMF_QP_ATTR_H */
