/* An enforced arm comes first, then the user's, then the survey's, then the partition's default. */
#include "policy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void list_arms(char *list, size_t room, const struct arms *arms)
{
    size_t size = 0;
    *list = '\0';
    for (const struct line *arm = next_arm(arms->lines); arm && size < room; arm = next_arm(arm + 1))
        size += (size_t)snprintf(list + size, room - size, "%s%s", size ? ", " : "", arm->value);
    if (size < room && find_line(arms->lines, SURVEY))
        snprintf(list + size, room - size, ", " SURVEY);
}

static const char *rule_for(const struct arms *arms, const char *kind, const char *partition)
{
    EACH_LINE(rule, arms->lines, kind)
        if (after_word(rule->value, partition))
            return after_word(rule->value, partition);
    return NULL;
}

static bool surveyed(const struct arms *arms, const char *account)
{
    EACH_LINE(line, arms->lines, "survey-account")
        if (strcmp(line->value, account) == 0)
            return true;
    return false;
}

/* FNV-1a, and SplitMix64's last steps, so that jobs with neighbouring numbers are unrelated. */
static uint64_t hashed(uint64_t state, const char *text)
{
    for (; *text; text++)
        state = (state ^ (unsigned char)*text) * 0x100000001b3;
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27) * 0x94d049bb133111eb;
    return state ^ state >> 31;
}

/* The draw depends only on the survey and the job's ID, so that all of a job's steps on all nodes
 * get the same arm. */
static const char *drawn_arm(const struct arms *arms, const char *job_id)
{
    uint64_t state = hashed(hashed(0, value_of(arms->lines, SURVEY)), job_id), total = 0;
    const char *drawn = NULL;
    for (const struct line *arm = next_arm(arms->lines); arm; arm = next_arm(arm + 1)) {
        uint32_t share = (uint32_t)strtoul(value_of(arm + 1, "share"), NULL, 10);
        total += share;
        state = hashed(state, arm->value);
        if (share && state % total < share)
            drawn = arm->value;
    }
    return drawn;
}

void choose_arm(struct choice *choice, const struct arms *arms, const struct job *job)
{
    const char *enforced = rule_for(arms, "enforce", job->partition), *name = job->asked;
    bool opted_in = strcmp(job->asked, SURVEY) == 0;
    *choice = (struct choice){NULL, "user", ""};
    if (*arms->fault || (job->enforced && !enforced)) {
        if (enforced || job->enforced || *job->asked)
            snprintf(choice->refusal, sizeof choice->refusal, "%.1500s\n  fix: " FOR_ADMIN,
                     *arms->fault ? arms->fault : "isolation is enforced here, but with no arm");
        return;
    }
    if (enforced && *job->asked && !opted_in && strcmp(job->asked, enforced) != 0) {
        snprintf(choice->refusal, sizeof choice->refusal,
                 "the partition %s enforces the arm %.200s\n  fix: name no arm, or use another "
                 "partition", job->partition, enforced);
        return;
    }
    if (enforced) {
        name = enforced;
        choice->by = "enforced";
    } else if (opted_in || (!*job->asked && surveyed(arms, job->account))) {
        const char *drawn = drawn_arm(arms, job->id);
        name = drawn ? drawn : SURVEY;
        choice->by = SURVEY;
    } else if (!*job->asked) {
        if (!(name = rule_for(arms, "default", job->partition)))
            return;
        choice->by = "default";
    }
    const struct line *arm = find_arm(arms, name);
    if (arm) {
        choice->arm = arm->value;
        return;
    }
    char list[MESSAGE_ROOM / 2];
    list_arms(list, sizeof list, arms);
    snprintf(choice->refusal, sizeof choice->refusal,
             "there is no arm \"%.200s\"\n  fix: name one of: %s", name, list);
}
