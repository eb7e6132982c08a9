/* The arms file: parsing it, choosing an arm from it, and expanding that arm's command. */
#include "../../plugins/launcher/launcher.h"
#include "fuzz.h"

static void expand(const struct arms *arms, const char *name)
{
    /* With a scratch folder named already, the launcher makes none. */
    static struct launch launch = {.scratch = "/scratch"};
    static char *words[] = {"/bin/true", NULL};
    struct command command = {0};
    launch.arms = arms;
    launch.arm = find_arm(arms, name);
    launch.words = words;
    assert(launch.arm);
    find_binds(&launch, "/tmp");
    expand_command(&command, &launch);
    clearenv();
    for (char **word = command.words; word && *word; word++)
        free(*word);
    for (char **variable = command.environment; variable && *variable; variable++)
        free(*variable);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct job jobs[] = {
        {.partition = "grid"},
        {.partition = "grid", .asked = "native", .enforced = true},
        {.id = "17", .account = "alice"},
        {.id = "18", .asked = SURVEY},
        {.asked = "wrapped"},
    };
    struct arms arms;
    char list[24];
    parse_arms(&arms, text_of(bytes, size), size);
    list_arms(list, sizeof list, &arms);
    for (size_t at = 0; at < sizeof jobs / sizeof *jobs; at++) {
        struct choice choice;
        choose_arm(&choice, &arms, &jobs[at]);
        assert(!(choice.arm && (*choice.refusal || *arms.fault)));
        assert(choice.arm || *choice.refusal || !(jobs[at].enforced || *jobs[at].asked));
        if (choice.arm)
            expand(&arms, choice.arm);
    }
    free_arms(&arms);
    return 0;
}
