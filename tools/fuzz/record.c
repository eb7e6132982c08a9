/* What a task reports back to root, and the names that its user chose, on their way into a record. */
#include "../../plugins/policy/policy.h"
#include "fuzz.h"

static int spool;

/* This stands in for spool.c, which has its own harness. */
int open_spool(const struct arms *arms, const struct job *job, int max_pct, int *used_pct)
{
    *used_pct = 0;
    return dup(spool);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static char line[16384];
    struct job job = {.scheduler = "slurm"};
    struct choice choice = {.arm = "native", .by = "user"};
    struct outcome outcome = {0};
    take(&outcome.readings, sizeof outcome.readings, &bytes, &size);
    take(&outcome.status, sizeof outcome.status, &bytes, &size);
    take(job.name, NAME_ROOM - 1, &bytes, &size);
    take(job.account, NAME_ROOM - 1, &bytes, &size);
    spool = file_of(bytes, 0);
    assert(!write_record(NULL, &job, &choice, &outcome));
    ssize_t length = pread(spool, line, sizeof line, 0);
    close(spool);

    /* Whatever the user chose, the record is one line that holds one object. */
    int depth = 0;
    bool in_text = false;
    assert(length > 2 && line[length - 1] == '\n');
    for (ssize_t at = 0; at < length - 1; at++) {
        assert((unsigned char)line[at] >= ' ' && (line[at] != '\\' || line[at + 1] == 'u'));
        if (line[at] == '"')
            in_text = !in_text;
        else if (!in_text && line[at] == '{')
            depth++;
        else if (!in_text && line[at] == '}')
            depth--;
        assert((depth == 0) == (at == length - 2));
    }
    return 0;
}
