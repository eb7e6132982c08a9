/* One line of JSON for the start of a step, and one for the end of each task. */
#include "policy.h"

#include "../process/emulator.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* New steps stop being recorded first, so that those under way still find room for their ends. */
#define FULL_FOR_STARTS_PCT 90
#define FULL_PCT 98

const char *const evidence_kinds[EVIDENCE_KINDS] = {
    "rootfs", "mnt",    "pid",     "user",         "net", "ipc",
    "uts",    "cgroup", "seccomp", "no_new_privs", "lsm", "kernel",
};

static void put_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ",\"%s\":\"", key);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    fputc('"', out);
}

static void put_flag(FILE *out, const char *key, bool flag)
{
    fprintf(out, ",\"%s\":%s", key, flag ? "true" : "false");
}

/* What follows `label` in the file's first page, up to the end of that line. */
static void look_up(char *found, const char *path, const char *label)
{
    char page[4096] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const char *at = file >= 0 && read(file, page, sizeof page - 1) > 0 ? strstr(page, label) : NULL;
    at = at ? at + strlen(label) : "";
    snprintf(found, NAME_ROOM, "%.*s", (int)strcspn(at, "\n"), at);
    if (file >= 0)
        close(file);
}

static void put_node(FILE *out)
{
    static char cpu[NAME_ROOM], boot[NAME_ROOM];
    static bool emulated;
    struct utsname node;
    if (!*boot) {
        look_up(boot, "/proc/sys/kernel/random/boot_id", "");
        look_up(cpu, "/proc/cpuinfo", "model name\t: ");
        emulated = hypervisor_is_emulator() || strstr(cpu, "TCG");
    }
    put_text(out, "boot_id", boot);
    put_text(out, "node_type", cpu);
    put_text(out, "kernel_release", uname(&node) == 0 ? node.release : "");
    put_flag(out, "emulated", emulated);
}

static void put_job(FILE *out, const struct job *job, const struct choice *choice)
{
    struct timespec now;
    struct tm utc;
    char time[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    put_text(out, "scheduler", job->scheduler);
    put_text(out, "recorded_by", geteuid() == 0 ? "root" : "user");
    put_text(out, "cluster", job->cluster);
    put_text(out, "job", job->id);
    put_text(out, "step", job->step);
    put_text(out, "host", job->host);
    if (*job->segment) {
        put_text(out, "segment", job->segment);
        put_text(out, "slot", job->slot);
    }
    put_text(out, "arm", choice->arm);
    put_text(out, "chosen_by", choice->by);
    fprintf(out, ",\"user\":%u,\"attempt\":%u,\"time\":\"%s.%03ldZ\"", job->user, job->attempt, time,
            now.tv_nsec / 1000000);
    put_text(out, "partition", job->partition);
    put_text(out, "account", job->account);
    put_text(out, "name", job->name);
    fprintf(out, ",\"limit_s\":%jd,\"tasks\":%u", (intmax_t)job->limit_s, job->tasks);
    put_flag(out, "has_script", job->has_script);
    put_node(out);
}

/* This avoids %f, which would follow the locale. */
static void put_seconds(FILE *out, const char *before, const char *name, int64_t ns)
{
    uintmax_t us = ns > 0 ? (uintmax_t)ns / 1000 : 0;
    fprintf(out, "%s\"%s\":{\"unit\":\"s\",\"better\":\"lower\",\"values\":[%ju.%06ju]}", before, name,
            us / 1000000, us % 1000000);
}

static void put_outcome(FILE *out, const struct outcome *outcome)
{
    const struct readings *readings = &outcome->readings;
    int status = outcome->status;
    fprintf(out, ",\"task\":%u,\"exit_code\":%d,\"signal\":%d", outcome->task,
            WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    put_flag(out, "time_limit", outcome->time_limit);
    if (outcome->checkpoint)
        put_flag(out, "checkpoint", true);
    put_seconds(out, ",\"metrics\":{", "wall_s", outcome->wall_ns);
    fprintf(out, "},\"self_reported\":{\"isolation\":[");
    for (int kind = 0, count = 0; kind < EVIDENCE_KINDS; kind++)
        if (readings->evidence >> kind & 1)
            fprintf(out, "%s\"%s\"", count++ ? "," : "", evidence_kinds[kind]);
    fputc(']', out);
    put_flag(out, "launch_failed", readings->stage == NOT_ISOLATED);
    fprintf(out, ",\"metrics\":{");
    if (readings->stage == RUNNING || readings->stage == ENDED)
        put_seconds(out, "", "launch_s", readings->launch_ns);
    if (readings->stage == ENDED) {
        put_seconds(out, ",", "loop_s", readings->loop_ns);
        put_seconds(out, ",", "teardown_s", readings->teardown_ns);
        put_seconds(out, ",", "cpu_s", readings->cpu_ns);
        fprintf(out, ",\"max_rss_bytes\":{\"unit\":\"bytes\",\"better\":\"lower\",\"values\":[%jd]}",
                (intmax_t)(readings->max_rss_bytes > 0 ? readings->max_rss_bytes : 0));
    }
    fprintf(out, "}}");
}

const char *write_record(const struct arms *arms, const struct job *job,
                         const struct choice *choice, const struct outcome *outcome)
{
    int used_pct, file = open_spool(arms, job, outcome ? FULL_PCT : FULL_FOR_STARTS_PCT, &used_pct);
    if (file < 0)
        return errno == ENOSPC ? "the spool is full" : strerror(errno);
    char *line = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&line, &size);
    if (out) {
        fprintf(out, "{\"format\":1,\"kind\":\"%s\"", outcome ? "task" : "step");
        put_job(out, job, choice);
        fprintf(out, ",\"spool_pct\":%d", used_pct);
        if (outcome)
            put_outcome(out, outcome);
        else if (strcmp(choice->by, SURVEY) == 0)
            fprintf(out, ",\"survey\":%s", value_of(arms->lines, SURVEY));
        fprintf(out, "}\n");
    }
    errno = ENOSPC; /* A short write sets no errno. */
    bool written = out && fclose(out) == 0 && write(file, line, size) == (ssize_t)size;
    const char *fault = written ? NULL : strerror(errno);
    free(line);
    close(file);
    return fault;
}
