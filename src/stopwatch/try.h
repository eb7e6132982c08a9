/* Tries what grid jobs need, and what isolation should stop.
 *
 * Each try prints lines of the form "NAME KIND TEXT". Any number of the kind "step" say what it is
 * about to do. Then "works", "fails", "untried" or "error" with an errno ends it. If the try itself
 * says none of those, its parent says "signal" with a number, or "late". */
#ifndef TRY_H
#define TRY_H

#include "stopwatch.h"

#include <sys/stat.h>

/* try_answers.c */
extern const char *try_name;
extern bool still_root; /* An ordinary user was asked for, and the arm lets root become none. */
void say(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void conclude(const char *kind, const char *text);
_Noreturn void conclude_with_errno(void);

/* The step is named first, since a seccomp filter may end the process in it. */
#define MUST(step, done)                                                                           \
    do {                                                                                           \
        say("step", "%s", step);                                                                   \
        if (!(done))                                                                               \
            conclude_with_errno();                                                                 \
    } while (0)

/* Each of these returns only if it worked. */

/* try_needs.c */
void try_user_namespace(const char *unused);
void try_nesting(const char *unused);
void try_fuse(const char *unused);
void try_repository(const char *path);
void try_shared_memory(const char *unused);
void try_ptrace(const char *unused);
void try_io_uring(const char *unused);
void try_socket(const char *port);
void try_proxy_file(const char *unused);
void try_program(const char *path);

/* try_mounts.c */
void try_decoy_in_mounts(const char *place);
void try_home_in_mounts(const char *argument);

/* try_threats.c */
void try_seeing(const char *decoy);
void try_signalling(const char *decoy);
void try_reading(const char *decoy);
void identify_folder(const char *path);
void try_opening_home(const char *home);
void try_privileges(const char *unused);

/* What a folder of the node is known by. read_identity returns the rest of the text. */
struct identity {
    uint64_t device, inode, time_ns;
};
const char *read_identity(const char *text, struct identity *identity);
bool has_identity(const struct stat *info, const struct identity *identity, bool by_time);

#endif
