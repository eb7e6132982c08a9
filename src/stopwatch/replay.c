/* Repeats a sample of a job's file operations on the job's own files, for `heptare explain`.
 *
 * src/heptare/explain/places.py writes the sample. An entry is six texts, each with a NUL after it:
 * METRIC OPERATION WEIGHT BYTES FOLDER NAME. A metric's entries stand together, and it is their
 * weighted mean. A file that this arm lacks is left out. Nothing is ever written. */
#include "stopwatch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ABSENT (-1.0)
#define MAX_BYTES (16 << 20) /* of one file. The rest is taken to cost the same. */
#define READING (O_RDONLY | O_NONBLOCK | O_NOCTTY)

static char block[128 << 10];
static int folder;
static const char *name;
static off_t wanted_bytes;

static double since(int64_t began_ns) { return (double)(now_ns() - began_ns); }

static double first_stat(void)
{
    int64_t began_ns = now_ns();
    return fstatat(folder, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) < 0 ? ABSENT : since(began_ns);
}

static double missing(void)
{
    int64_t began_ns = now_ns();
    fstatat(folder, name, &(struct stat){0}, 0);
    return since(began_ns);
}

/* A job's `close` is counted apart, as a null call. What it costs beyond that belongs here. */
static double first_open(void)
{
    int64_t began_ns = now_ns();
    int file = openat(folder, name, READING);
    if (file < 0)
        return ABSENT;
    close(file);
    return since(began_ns);
}

static double stat_again(void) { return first_stat() < 0 ? ABSENT : first_stat(); }
static double open_after_stat(void) { return first_stat() < 0 ? ABSENT : first_open(); }
static double open_again(void) { return first_open() < 0 ? ABSENT : first_open(); }

/* The mean of the calls that it takes to list the folder. */
static double list(void)
{
    int listed = openat(folder, name, READING | O_DIRECTORY), calls = 1;
    if (listed < 0)
        return ABSENT;
    int64_t began_ns = now_ns();
    while (syscall(SYS_getdents64, listed, block, 32 << 10) > 0)
        calls++;
    double took_ns = since(began_ns);
    close(listed);
    return took_ns / calls;
}

static double read_start(int file, off_t size)
{
    off_t wanted = wanted_bytes < size ? wanted_bytes : size, done = 0;
    off_t limit = wanted < MAX_BYTES ? wanted : MAX_BYTES;
    ssize_t got;
    int64_t began_ns = now_ns();
    do {
        size_t step = limit - done < (off_t)sizeof block ? (size_t)(limit - done) : sizeof block;
        got = pread(file, block, step ? step : 1, done);
    } while (got > 0 && (done += got) < limit);
    return since(began_ns) * (wanted > limit ? (double)wanted / (double)limit : 1);
}

static double read_twice(double *second_ns)
{
    struct stat info;
    int file = openat(folder, name, READING);
    if (file < 0)
        return ABSENT;
    double first_ns = ABSENT;
    if (fstat(file, &info) == 0 && S_ISREG(info.st_mode)) {
        first_ns = read_start(file, info.st_size);
        *second_ns = read_start(file, info.st_size);
    }
    close(file);
    return first_ns;
}

static double read_again(void)
{
    double second_ns = 0;
    return read_twice(&second_ns) < 0 ? ABSENT : second_ns;
}

/* What the first reading takes more than the second: fetching and unpacking. */
static double first_read(void)
{
    double second_ns = 0, first_ns = read_twice(&second_ns);
    if (first_ns < 0)
        return ABSENT;
    return first_ns > second_ns ? first_ns - second_ns : 0;
}

static const struct {
    const char *name;
    double (*time_ns)(void);
} operations[] = {
    {"missing", missing},       {"first_stat", first_stat},
    {"first_open", first_open}, {"open_after_stat", open_after_stat},
    {"stat", stat_again},       {"open", open_again},
    {"list", list},             {"first_read", first_read},
    {"read", read_again},
};

enum field { METRIC, OPERATION, WEIGHT, BYTES, FOLDER, NAME, FIELDS };

static bool read_entry(FILE *sample, char **fields)
{
    static size_t sizes[FIELDS];
    for (int at = 0; at < FIELDS; at++)
        if (getdelim(&fields[at], &sizes[at], '\0', sample) < 0)
            return false;
    return true;
}

/* The way to the folder is not timed, since the job had that open already. */
static double time_entry(char **fields)
{
    double took_ns = ABSENT;
    folder = *fields[FOLDER] ? open(fields[FOLDER], O_RDONLY | O_DIRECTORY) : AT_FDCWD;
    if (folder == -1)
        return ABSENT;
    name = fields[NAME];
    wanted_bytes = atoll(fields[BYTES]);
    for (size_t at = 0; at < sizeof operations / sizeof *operations; at++)
        if (strcmp(operations[at].name, fields[OPERATION]) == 0)
            took_ns = operations[at].time_ns();
    if (folder >= 0)
        close(folder);
    return took_ns;
}

static void report_mean(FILE *metrics, const char *metric, double sum_ns, double weight)
{
    if (weight > 0)
        fprintf(metrics, "%s %.3f\n", metric, sum_ns / weight);
    else if (*metric)
        fprintf(metrics, "lost: %s the arm has none of those files\n", metric);
}

int replay(const char *sample_path)
{
    const char *metrics_path = getenv("HEPTARE_METRICS");
    FILE *sample = fopen(sample_path, "r"), *metrics = metrics_path ? fopen(metrics_path, "a") : stdout;
    if (!sample || !metrics) {
        perror(sample ? metrics_path : sample_path);
        return STOPWATCH_FAILED;
    }
    char *fields[FIELDS] = {0}, metric[64] = "";
    double sum_ns = 0, weight = 0, sought = 0, lacking = 0;
    while (read_entry(sample, fields)) {
        if (strcmp(metric, fields[METRIC]) != 0) {
            report_mean(metrics, metric, sum_ns, weight);
            snprintf(metric, sizeof metric, "%s", fields[METRIC]);
            sum_ns = weight = 0;
        }
        double took_ns = time_entry(fields), stands_for = atof(fields[WEIGHT]);
        if (strcmp(fields[OPERATION], "missing") != 0)
            sought += stands_for;
        if (took_ns < 0) {
            lacking += stands_for;
        } else {
            sum_ns += stands_for * took_ns;
            weight += stands_for;
        }
    }
    report_mean(metrics, metric, sum_ns, weight);
    fprintf(metrics, "found_pct %.3f\n", sought > 0 ? 100 * (1 - lacking / sought) : 100);
    return fflush(metrics) == 0 ? 0 : STOPWATCH_FAILED;
}
