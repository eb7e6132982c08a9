/* Which arm a job gets, and the records of its tasks. Under Slurm all of this runs as root. */
#ifndef HEPTARE_POLICY_H
#define HEPTARE_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CANNOT_ISOLATE 125 /* the exit status of a task that was not started */
#define SURVEY "survey"
#define NAME_ROOM 256
#define MESSAGE_ROOM 2048
#define FOR_ADMIN "show this to the site's admin, who can run `heptare doctor` on this node"

/* arms.c: the file that `heptare plugin render` writes, as "KEY VALUE" lines */
struct line {
    const char *key, *value;
};
struct arms {
    char *text;
    struct line *lines;        /* the site's, then each arm's, then "end" */
    char fault[MESSAGE_ROOM]; /* if there is one, the lines are those that could be made out */
};
#define ANY_OWNER ((uid_t)-1)
#define EACH_LINE(name, from, key) \
    for (const struct line *name = find_line(from, key); name; name = find_line(name + 1, key))

void read_arms(struct arms *arms, const char *path, uid_t owner_beside_root);
void parse_arms(struct arms *arms, char *text, size_t size);
void free_arms(struct arms *arms);
bool ends_section(const struct line *line);
const struct line *find_line(const struct line *from, const char *key);
const char *value_of(const struct line *from, const char *key);
const struct line *next_arm(const struct line *from);
const struct line *find_arm(const struct arms *arms, const char *name);
const char *after_word(const char *value, const char *word);

/* choice.c */
struct job {
    const char *scheduler;
    char cluster[NAME_ROOM], id[NAME_ROOM], step[NAME_ROOM], host[NAME_ROOM];
    char partition[NAME_ROOM], account[NAME_ROOM], name[NAME_ROOM];
    char asked[NAME_ROOM]; /* the arm that its user named */
    char slot[NAME_ROOM], segment[NAME_ROOM]; /* HTCondor's: where it runs, and which start it is */
    uid_t user;
    unsigned attempt, tasks; /* of this step on this node */
    int64_t limit_s;         /* 0 for none */
    bool has_script;
    bool enforced; /* by the scheduler's configuration, whatever became of the arms file */
};
struct choice {
    const char *arm; /* NULL to leave the job alone, unless it is refused */
    const char *by;
    char refusal[MESSAGE_ROOM];
};
void choose_arm(struct choice *choice, const struct arms *arms, const struct job *job);
void list_arms(char *list, size_t room, const struct arms *arms);

/* record.c */
enum stage { UNREPORTED, LAUNCHING, NOT_ISOLATED, RUNNING, ENDED };
#define EVIDENCE_KINDS 12
extern const char *const evidence_kinds[EVIDENCE_KINDS];

/* All that passes from a user's side to root's: numbers, none of which is trusted. */
struct readings {
    int64_t stage, evidence; /* a bit for each of evidence_kinds */
    int64_t launch_ns, loop_ns, teardown_ns, cpu_ns, max_rss_bytes;
};
struct outcome {
    unsigned task;
    int status;
    int64_t wall_ns;
    bool time_limit;
    bool checkpoint; /* HTCondor will start the job again, to go on from here */
    struct readings readings;
};
/* Without an outcome, it records that the step has begun. Returns why the record could not be
 * written, or NULL. */
const char *write_record(const struct arms *arms, const struct job *job,
                         const struct choice *choice, const struct outcome *outcome);

/* spool.c */
int open_spool(const struct arms *arms, const struct job *job, int max_pct, int *used_pct);

#endif
