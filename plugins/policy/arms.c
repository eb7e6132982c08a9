/* Reads the arms file. docs/formats.md lists its keys. */
#include "policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES (1 << 20)

static const char site_keys[] = " heptare-arms spool spool-mb scratch enforce default survey "
                                "survey-account bind bind-read-only bind-job-folders own "
                                "slurm-spool slurm-tmp ";
static const char arm_keys[] = " share expect see runtime-env job-env word binds bind-word "
                               "bind-read-only-word root-folder root-link ";
static struct line nothing = {"end", ""};

static bool among(const char *key, const char *keys)
{
    size_t size = strlen(key);
    for (const char *at = keys; size && (at = strstr(at, key)); at++)
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

bool ends_section(const struct line *line)
{
    return strcmp(line->key, "arm") == 0 || strcmp(line->key, "end") == 0;
}

const struct line *find_line(const struct line *from, const char *key)
{
    for (; !ends_section(from); from++)
        if (strcmp(from->key, key) == 0)
            return from;
    return NULL;
}

const char *value_of(const struct line *from, const char *key)
{
    const struct line *found = find_line(from, key);
    return found ? found->value : "";
}

/* The next "arm" line. Its settings follow it. */
const struct line *next_arm(const struct line *from)
{
    while (!ends_section(from))
        from++;
    return strcmp(from->key, "arm") == 0 ? from : NULL;
}

const struct line *find_arm(const struct arms *arms, const char *name)
{
    const struct line *arm = next_arm(arms->lines);
    while (arm && strcmp(arm->value, name) != 0)
        arm = next_arm(arm + 1);
    return arm;
}

/* The rest of "WORD REST", or NULL if it begins with another word. */
const char *after_word(const char *value, const char *word)
{
    size_t size = strlen(word);
    return strncmp(value, word, size) == 0 && value[size] == ' ' ? value + size + 1 : NULL;
}

/* Takes over the text, which has room for one more byte. */
void parse_arms(struct arms *arms, char *text, size_t size)
{
    size_t count = 0, max_lines = 2, number = 0, bad_line = 0;
    bool in_arms = false, ended = false;
    for (size_t at = 0; at < size; at++)
        max_lines += text[at] == '\n';
    text[size] = '\0';
    bool whole = strlen(text) == size;
    struct line *lines = calloc(max_lines, sizeof *lines);
    for (char *rest = text, *value; lines && (value = strsep(&rest, "\n"));) {
        number++;
        if (*value == '#' || *value == '\0')
            continue;
        const char *key = strsep(&value, " ");
        in_arms |= strcmp(key, "arm") == 0;
        if (!ended && strcmp(key, "end") == 0)
            ended = true;
        else if (!ended && (strcmp(key, "arm") == 0 || among(key, in_arms ? arm_keys : site_keys)))
            lines[count++] = (struct line){key, value ? value : ""};
        else if (!bad_line)
            bad_line = number;
    }
    if (lines)
        lines[count] = nothing;
    *arms = (struct arms){text, lines ? lines : &nothing, ""};
    if (strcmp(value_of(arms->lines, "heptare-arms"), "1") != 0)
        strcpy(arms->fault, "it is not in the format of this release");
    else if (bad_line)
        snprintf(arms->fault, sizeof arms->fault, "line %zu makes no sense", bad_line);
    else if (!ended || !whole)
        strcpy(arms->fault, "it is cut short");
}

/* Whoever could change the file, or a folder above it, would choose what other users run. */
static bool out_of_reach(char *path, uid_t owner)
{
    for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
        struct stat info;
        *slash = '\0';
        if (lstat(*path ? path : "/", &info) < 0 || (info.st_uid != 0 && info.st_uid != owner))
            return false;
        if ((info.st_mode & 022) && !(S_ISDIR(info.st_mode) && (info.st_mode & S_ISVTX)))
            return false;
    }
    return true;
}

static const char *load(struct arms *arms, int file)
{
    struct stat info;
    if (fstat(file, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size > MAX_BYTES)
        return "it is not a file of at most 1 MB";
    char *text = malloc((size_t)info.st_size + 1);
    ssize_t size = text ? read(file, text, (size_t)info.st_size) : -1;
    if (size < 0) {
        free(text);
        return strerror(errno);
    }
    parse_arms(arms, text, (size_t)size);
    return arms->fault;
}

void read_arms(struct arms *arms, const char *path, uid_t owner)
{
    *arms = (struct arms){NULL, &nothing, ""};
    char *real = realpath(path, NULL), cause[NAME_ROOM];
    int file = real ? open(real, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    snprintf(cause, sizeof cause, "%.200s",
             file < 0                                           ? strerror(errno)
             : owner != ANY_OWNER && !out_of_reach(real, owner) ? "others than root can change it"
                                                                : load(arms, file));
    if (*cause)
        snprintf(arms->fault, sizeof arms->fault, "%.1000s cannot be used: %s", path, cause);
    if (file >= 0)
        close(file);
    free(real);
}

void free_arms(struct arms *arms)
{
    free(arms->text);
    if (arms->lines != &nothing)
        free(arms->lines);
    *arms = (struct arms){NULL, &nothing, ""};
}
