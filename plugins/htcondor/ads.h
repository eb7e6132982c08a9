#ifndef HEPTARE_ADS_H
#define HEPTARE_ADS_H

#include <stdio.h>

#include "../policy/policy.h"

/* What holds on this worker. `heptare plugin render` writes it into a file of root's. */
struct rule {
    char arms[NAME_ROOM]; /* the arms file */
    char partition[NAME_ROOM];
    bool enforced;
    char site_wrapper[NAME_ROOM]; /* the USER_JOB_WRAPPER that the site had before */
};

/* How HTCondor runs the job. */
struct manner {
    bool in_container;     /* one that the starter makes */
    int checkpoint_status; /* with which it asks to be started again, or -1 */
};

void read_job_ad(FILE *ad, struct job *job);
void read_machine_ad(FILE *ad, struct job *job);
void read_manner(FILE *job_ad, struct manner *manner);
void read_rule(FILE *file, struct rule *rule);

#endif
