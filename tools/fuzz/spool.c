/* The spool's folder, in which every user can make files under HTCondor. The input is the bound,
 * and then descriptions of the folder's entries. They are made below the working folder. */
#include "../../plugins/policy/policy.h"
#include "fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

struct entry {
    uint8_t kind, mode;
    uint16_t size_kb;
    char name[12];
};

static void make_entry(int folder, struct entry *entry)
{
    char *name = entry->name;
    name[sizeof entry->name - 1] = '\0';
    if (strchr(name, '/'))
        return;
    if (entry->kind % 5 == 0) {
        symlinkat("../other", folder, name);
    } else if (entry->kind % 5 == 1) {
        linkat(folder, "../other", folder, name, 0);
    } else if (entry->kind % 5 == 2) {
        mkfifoat(folder, name, 0600);
    } else if (entry->kind % 5 == 3) {
        mkdirat(folder, name, 0700);
    } else {
        int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600 | (entry->mode & 077));
        ftruncate(file, 1000 * entry->size_kb);
        close(file);
    }
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    mkdir("htcondor", 01700);
    return close(open("other", O_WRONLY | O_CREAT, 0600));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char bound[9] = "";
    take(bound, sizeof bound - 1, &bytes, &size);
    DIR *folder = opendir("htcondor");
    for (int count = 0; size > 0 && count < 6; count++) {
        struct entry entry;
        take(&entry, sizeof entry, &bytes, &size);
        make_entry(dirfd(folder), &entry);
    }
    struct arms arms = {.lines = (struct line[]){{"spool", "."}, {"spool-mb", bound}, {"end", ""}}};
    int used_pct = 0, file = open_spool(&arms, &(struct job){.scheduler = "htcondor"}, 90, &used_pct);
    assert(used_pct >= 0 && used_pct <= 100);
    if (file >= 0) {
        struct stat info, other;
        assert(fstat(file, &info) == 0 && stat("other", &other) == 0 && used_pct < 90);
        assert(S_ISREG(info.st_mode) && !(info.st_mode & 077) && info.st_ino != other.st_ino);
        close(file);
    }
    for (struct dirent *entry; (entry = readdir(folder));)
        if (unlinkat(dirfd(folder), entry->d_name, 0) < 0)
            unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    closedir(folder);
    return 0;
}
