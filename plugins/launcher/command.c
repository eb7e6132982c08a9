/* Expands an arm's lines into the runtime's words and environment. No shell sees them.
 *
 * %s is the task's scratch folder, %l the launcher's folder, %p a bind's path, %q the same for use
 * between CSV's quotes, %f likewise the place that it is bound from, %n a newline and %% a percent
 * sign. */
#include "launcher.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_WORDS 4096

struct list {
    char *words[MAX_WORDS + 1];
    size_t count;
};

static char here[PATH_MAX];

static void put_for_csv(const char *text, FILE *out)
{
    for (; *text; text++)
        fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
}

static bool add(struct list *list, const char *pattern, struct launch *launch, const struct bind *bind)
{
    const char *path = bind ? bind->path : "", *source = bind && bind->source ? bind->source : path;
    size_t size;
    FILE *out = list->count < MAX_WORDS ? open_memstream(&list->words[list->count++], &size) : NULL;
    if (!out)
        return FAULT(launch, "the runtime's command is too long");
    bool whole = true;
    for (const char *at = pattern; whole && *at; at++) {
        if (*at != '%' || *++at == '%')
            fputc(*at, out);
        else if (*at == 'n')
            fputc('\n', out);
        else if (*at == 's')
            whole = (*launch->scratch || make_scratch(launch)) && fputs(launch->scratch, out) >= 0;
        else if (*at == 'l' || *at == 'p')
            fputs(*at == 'l' ? here : path, out);
        else if (*at == 'q' || *at == 'f')
            put_for_csv(*at == 'q' ? path : source, out);
        else
            whole = FAULT(launch, "the arms file has an unknown %% in %.200s", pattern);
    }
    return fclose(out) == 0 && whole;
}

static bool add_all(struct list *list, const char *key, struct launch *launch, const struct bind *bind)
{
    EACH_LINE(line, launch->arm + 1, key)
        if (!add(list, line->value, launch, bind))
            return false;
    return true;
}

static bool add_binds(struct list *list, struct launch *launch)
{
    bool whole = true;
    for (size_t at = 0; at < launch->bind_count && whole; at++) {
        const struct bind *bind = &launch->binds[at];
        whole = add_all(list, bind->kind == READ_ONLY ? "bind-read-only-word" : "bind-word", launch, bind);
    }
    return whole;
}

bool expand_command(struct command *command, struct launch *launch)
{
    static struct list words, environment, for_job;
    char ids[32];
    if (readlink("/proc/self/exe", here, sizeof here - 1) <= 0 || !strrchr(here, '/'))
        return FAULT(launch, "cannot find the launcher's folder: %s", strerror(errno));
    *strrchr(here, '/') = '\0';
    words.count = environment.count = for_job.count = 0;
    bool whole = add_all(&environment, "runtime-env", launch, NULL);
    for (const struct line *line = launch->arm + 1; whole && !ends_section(line); line++)
        if (strcmp(line->key, "word") == 0)
            whole = add(&words, line->value, launch, NULL);
        else if (strcmp(line->key, "binds") == 0)
            whole = add_binds(&words, launch);
    snprintf(ids, sizeof ids, "--inside=%u:%u", geteuid(), getegid());
    whole = whole && add(&words, ids, launch, NULL) && add_all(&for_job, "job-env", launch, NULL);
    for (size_t at = 0; whole && at < for_job.count; at++)
        putenv(for_job.words[at]);
    words.words[words.count] = environment.words[environment.count] = NULL;
    *command = (struct command){words.words, environment.words};
    return whole;
}
