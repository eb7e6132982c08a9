/* What the launcher and the stopwatch both do with a process. This folder is compiled into both,
 * and includes nothing of either. */
#ifndef HEPTARE_PROCESS_H
#define HEPTARE_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NS_PER_S INT64_C(1000000000)

/* look.c */
void look_around(void (*see)(const char *key, const char *value));

/* confine.c */
void confine_and_exec(char **words); /* returns only if the words make no sense */
bool enter_user_namespace(uid_t user, gid_t group);

/* mitigations.c */
bool mitigate(const char *name); /* false, with errno set, if the process stays unprotected */
void list_mitigations(char *text, size_t room);

/* descendants.c: for a subreaper that has SIGCHLD blocked */
int64_t now_ns(void);
void end_descendants(int64_t grace_ns);

#endif
