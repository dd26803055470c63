/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Words for each negative errno that libcmfilter returns. */
#ifndef COMMON_ERROR_TEXT_H
#define COMMON_ERROR_TEXT_H

#include <cmfilter.h>

const char *error_text(int error);
/* For a failure of cmf_listen() or cmf_hold() */
const char *join_error_text(int error, const struct cmf_listen_args *args);
/* For a failure to take part in a job */
const char *job_error_text(int error);
const char *verbs_error_text(int error);

#endif
