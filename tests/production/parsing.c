/* Feeds seeded damage to all that parses, for ASan and UBSan to watch: parsing ARMS AD ROUNDS.
 * It prints how often each arm was drawn from the whole file, and then how the damaged ones fared. */
#include "../../plugins/htcondor/ads.h"
#include "../../plugins/launcher/launcher.h"

#include <stdlib.h>
#include <string.h>

#define ROOM 65536

static size_t load(char *text, const char *path)
{
    FILE *file = fopen(path, "r");
    size_t size = fread(text, 1, ROOM / 2, file);
    fclose(file);
    return size;
}

/* Exactly as long as it must be, so that one byte too far is seen. */
static char *damaged(const char *whole, size_t *size)
{
    static char text[ROOM];
    static const char odd[] = "\n\n %\"\\=/\0\xff";
    memcpy(text, whole, *size);
    for (int changes = rand() % 4; changes > 0 && *size > 1; changes--) {
        size_t at = (size_t)rand() % *size, length = (size_t)rand() % 3000;
        int kind = rand() % 8;
        if (kind == 0) {
            *size = at + 1;
        } else if (kind == 1) {
            memmove(text + at + length, text + at, *size - at);
            memset(text + at, text[at], length);
            *size += length;
        } else {
            text[at] = odd[(size_t)rand() % (sizeof odd - 1)];
        }
    }
    return memcpy(malloc(*size + 1), text, *size);
}

int main(int argc, char **argv)
{
    static char arms_text[ROOM], ad_text[ROOM], spool[ROOM];
    size_t arms_size = load(arms_text, argv[1]), ad_size = load(ad_text, argv[2]);
    int rounds = atoi(argv[3]), refused = 0, expanded = 0;
    struct arms whole;
    struct choice choice;
    read_arms(&whole, argv[1], ANY_OWNER);
    for (int round = 0; round < rounds; round++) {
        struct job job = {.asked = SURVEY};
        snprintf(job.id, sizeof job.id, "%d", round);
        choose_arm(&choice, &whole, &job);
        printf("%s ", choice.arm);
    }
    srand(1);
    for (int round = 0; round < rounds; round++) {
        struct job job = {.scheduler = "htcondor", .partition = "usual"};
        struct arms arms;
        size_t size = ad_size;
        char *text = damaged(ad_text, &size);
        FILE *ad = fmemopen(text, size, "r");
        read_job_ad(ad, &job);
        rewind(ad);
        read_machine_ad(ad, &job);
        fclose(ad);
        free(text);
        size = arms_size;
        text = damaged(arms_text, &size);
        parse_arms(&arms, text, size);
        list_arms(spool, 1 + (size_t)rand() % 40, &arms);
        choose_arm(&choice, &arms, &job);
        refused += *choice.refusal != '\0';
        if (choice.arm) {
            static struct launch launch = {.scratch = "/scratch"};
            struct command command;
            struct outcome outcome = {.status = rand()};
            for (size_t at = 0; at < sizeof outcome.readings; at++)
                ((char *)&outcome.readings)[at] = (char)rand();
            outcome.readings.stage = rand() % 6;
            launch.arms = &arms;
            launch.arm = find_arm(&arms, choice.arm);
            launch.words = (char *[]){job.name, NULL};
            find_binds(&launch, job.account);
            expanded += expand_command(&command, &launch);
            write_record(&whole, &job, &choice, &outcome);
        }
        free_arms(&arms);
    }
    printf("\n%d %d\n", refused, expanded);
}
