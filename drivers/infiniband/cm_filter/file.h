/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CMF_FILE_H
#define CMF_FILE_H

int cmf_file_init(void);
void cmf_file_exit(void);

#endif /* CMF_FILE_H */
