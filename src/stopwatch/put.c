/* Becomes a server, while a child sends it one HTTP PUT on its Unix socket. Firecracker loads
 * a snapshot in no other way, and a slower client would be timed as part of the launch. */
#include "stopwatch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define RETRY_US 500
#define DONE "HTTP/1.1 204"

/* The wait has no limit of its own: it ends with the server, and that with its trial. */
static int connect_when_served(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int link = socket(AF_UNIX, SOCK_STREAM, 0);
    while (connect(link, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno != ENOENT && errno != ECONNREFUSED)
            return -1;
        usleep(RETRY_US);
    }
    return link;
}

static bool put(const char *socket_path, const char *resource, const char *body)
{
    char answer[2048] = "";
    int link = connect_when_served(socket_path);
    if (link < 0 ||
        dprintf(link, "PUT %s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", resource, strlen(body), body) < 0 ||
        recv(link, answer, strlen(DONE), MSG_WAITALL) < 0) {
        fprintf(stderr, "error: cannot send %s: %s\n", resource, strerror(errno));
        return false;
    }
    if (strcmp(answer, DONE) == 0)
        return true;
    const char *reason = read(link, answer, sizeof answer - 1) > 0 ? strstr(answer, "\r\n\r\n") : NULL;
    fprintf(stderr, "error: %s was refused: %s\n", resource, reason ? reason + 4 : "no reason given");
    return false;
}

/* The words are the socket, the resource, the body and the server's command. */
_Noreturn void serve_and_put(char **words)
{
    pid_t server = getpid(), client = fork();
    if (client == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == server && !put(words[0], words[1], words[2]))
            kill(server, SIGTERM); /* or it would wait for another request */
        _exit(0);
    }
    if (client > 0)
        execvp(words[3], words + 3);
    fprintf(stderr, "error: cannot run %s: %s\n", words[3], strerror(errno));
    _exit(STOPWATCH_FAILED);
}
