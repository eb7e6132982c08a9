/* Shows the worker which variables a container has. An image need not have a program for that. */
#include "stopwatch.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Prints each variable with a NUL after it. With a command, runs that with no variable at all. */
int show_environment(char **command)
{
    if (*command) {
        execve(command[0], command, (char *[]){NULL});
        perror(command[0]);
        return STOPWATCH_FAILED;
    }
    for (char **variable = environ; *variable; variable++)
        fwrite(*variable, 1, strlen(*variable) + 1, stdout);
    return fflush(stdout) == 0 ? 0 : STOPWATCH_FAILED;
}
