/* The order that a VM's first process reads from its console. */
#include "../../src/stopwatch/vm.c"
#include "fuzz.h"

#include <setjmp.h>

static jmp_buf refused;

/* This stands in for guest.c, where it ends the guest. */
void need(bool done, const char *what)
{
    if (!done)
        longjmp(refused, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static char request_path[PATH_ROOM];
    static struct order order;
    int console = file_of(bytes, size);
    dup2(console, STDIN_FILENO);
    close(console);
    memset(request_path, 0, sizeof request_path);
    if (setjmp(refused) == 0) {
        await_order(&order, request_path);
        assert(strlen(request_path) <= order.path_size);
    }
    return 0;
}
