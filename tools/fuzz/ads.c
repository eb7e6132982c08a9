/* HTCondor's job ad and machine ad. */
#include "../../plugins/htcondor/ads.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct job job = {0};
    FILE *ad = fmemopen((void *)bytes, size, "r");
    if (!ad)
        return 0;
    read_job_ad(ad, &job);
    rewind(ad);
    read_machine_ad(ad, &job);
    fclose(ad);
    /* ASan does not see one field of a structure run into the next. */
    const char *fields[] = {job.id, job.host, job.partition, job.account, job.name, job.asked};
    for (size_t at = 0; at < sizeof fields / sizeof *fields; at++)
        assert(strlen(fields[at]) < NAME_ROOM);
    return 0;
}
