/* What the starter tells its wrapper, and the files through which the wrapper answers. */
#include "starter.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERROR_FILE "_CONDOR_WRAPPER_ERROR_FILE"
#define STATUS_FILE "_CONDOR_PID_NS_INIT_STATUS_FILENAME"

/* For a job of the container universe, the variable names the file as it will be seen inside. */
FILE *open_ad(const char *variable, const char *name)
{
    FILE *ad = getenv(variable) ? fopen(getenv(variable), "re") : NULL;
    return ad ? ad : fopen(name, "re");
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* condor_ssh_to_job has the starter run an sshd beside the job, with the job's own ads. */
bool is_sshd(char **words)
{
    for (; *words; words++)
        if (strstr(*words, "/.condor_ssh_to_job_") && ends_with(*words, "/sshd_config"))
            return true;
    return false;
}

/* With USE_PID_NAMESPACES the starter puts this program in front of the job. A job can set the
 * variable itself, but cannot make its wrapper the first process of a namespace. */
bool is_pid_namespace_init(char **words)
{
    return getpid() == 1 && getenv(STATUS_FILE) && words[1] &&
           ends_with(words[0], "/condor_pid_ns_init");
}

/* Without file transfer, a job works in the folder that its user named. */
bool works_in_sandbox(void)
{
    char folder[PATH_MAX], sandbox[PATH_MAX];
    const char *given = getenv("_CONDOR_SCRATCH_DIR");
    return given && realpath(given, sandbox) && getcwd(folder, sizeof folder) &&
           strcmp(folder, sandbox) == 0;
}

/* The job can write to the sandbox. A link that it left there must not lead out of its arm. */
static int create_anew(const char *path)
{
    unlink(path);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

/* If this file exists, the starter logs its text and gives the job back to the queue. */
void report_node_fault(const char *why)
{
    if (!getenv(ERROR_FILE))
        return;
    int file = create_anew(getenv(ERROR_FILE));
    if (file < 0) /* The variable may name the file as a container would see it. */
        file = create_anew(".job_wrapper_failure");
    dprintf(file, "heptare: %s\n", why);
    close(file);
}

/* The first process of a namespace cannot end by its own signal, so the starter reads the job's
 * wait status from a file. Without that file it takes the node for broken. */
void report_status_as_init(int status)
{
    int file = create_anew(getenv(STATUS_FILE));
    dprintf(file, "Exited: %d\n", status);
    close(file);
}
