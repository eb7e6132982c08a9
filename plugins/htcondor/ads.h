#ifndef HEPTARE_ADS_H
#define HEPTARE_ADS_H

#include <stdio.h>

#include "../policy/policy.h"

void read_job_ad(FILE *ad, struct job *job);
void read_machine_ad(FILE *ad, struct job *job);

#endif
