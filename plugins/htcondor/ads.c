/* Reads the ClassAds that the starter leaves in the sandbox, and the worker's rule. All have one
 * "Name = value" a line. */
#include "ads.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>

struct attribute {
    const char *name;
    char *text; /* with NAME_ROOM */
};

/* An expression is taken as it is written, so that an arm whose quotes were forgotten counts. */
static void unquote(char *text, const char *value)
{
    size_t size = strcspn(value, "\n"), kept = 0;
    bool quoted = size >= 2 && value[0] == '"' && value[size - 1] == '"';
    if (size == strlen("undefined") && strncasecmp(value, "undefined", size) == 0)
        size = 0;
    size_t start = quoted ? 1 : 0, end = quoted ? size - 1 : size;
    for (size_t at = start; at < end && kept < NAME_ROOM - 1; at++)
        if (!quoted || value[at] != '\\' || value[at + 1] != '"' || at + 2 == size)
            text[kept++] = value[at];
    text[kept] = '\0';
}

static void read_ad(FILE *ad, const struct attribute *wanted)
{
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, ad) > 0;) {
        char *value = strstr(line, " = ");
        if (!value)
            continue;
        *value = '\0';
        for (const struct attribute *attribute = wanted; attribute->name; attribute++)
            if (strcasecmp(line, attribute->name) == 0)
                unquote(attribute->text, value + 3);
    }
    free(line);
}

static bool is_true(const char *text)
{
    return strcasecmp(text, "true") == 0;
}

void read_job_ad(FILE *ad, struct job *job)
{
    char program[NAME_ROOM] = "", owner[NAME_ROOM] = "", starts[NAME_ROOM] = "";
    char allowed[NAME_ROOM] = "", max_runtime[NAME_ROOM] = "";
    read_ad(ad, (struct attribute[]){
        {"HeptareIsolate", job->asked}, {"GlobalJobId", job->id}, {"AcctGroup", job->account},
        {"JobBatchName", job->name}, {"Cmd", program}, {"Owner", owner},
        {"NumShadowStarts", starts}, {"AllowedExecuteDuration", allowed},
        {"MaxRuntime", max_runtime}, {NULL, NULL}});
    const char *slash = strrchr(program, '/');
    if (!*job->name)
        strcpy(job->name, slash ? slash + 1 : program);
    if (!*job->account)
        strcpy(job->account, owner);
    job->attempt = (unsigned)strtoul(starts, NULL, 10);
    job->limit_s = (int32_t)strtol(*allowed ? allowed : max_runtime, NULL, 10);
}

void read_machine_ad(FILE *ad, struct job *job)
{
    read_ad(ad, (struct attribute[]){{"Machine", job->host}, {"Name", job->slot}, {NULL, NULL}});
}

void read_manner(FILE *job_ad, struct manner *manner)
{
    char container[NAME_ROOM] = "", checkpoints[NAME_ROOM] = "";
    char code[NAME_ROOM] = "", by_signal[NAME_ROOM] = "", number[NAME_ROOM] = "";
    read_ad(job_ad, (struct attribute[]){
        {"WantContainer", container}, {"WantFTOnCheckpoint", checkpoints},
        {"SuccessCheckpointExitCode", code},
        {"SuccessCheckpointExitBySignal", by_signal}, {"SuccessCheckpointExitSignal", number},
        {NULL, NULL}});
    manner->in_container = is_true(container);
    if (!is_true(checkpoints))
        manner->checkpoint_status = -1;
    else if (is_true(by_signal))
        manner->checkpoint_status = (int)(strtoul(number, NULL, 10) & 127);
    else
        manner->checkpoint_status = W_EXITCODE((int)(strtoul(code, NULL, 10) & 255), 0);
}

void read_rule(FILE *file, struct rule *rule)
{
    char enforce[NAME_ROOM] = "";
    read_ad(file, (struct attribute[]){
        {"Arms", rule->arms}, {"Partition", rule->partition}, {"Enforce", enforce},
        {"SiteWrapper", rule->site_wrapper}, {NULL, NULL}});
    rule->enforced = is_true(enforce);
}
