/* The worker's orders, which come through a named pipe in the slot's folder. */
#include "../../src/stopwatch/orders.c"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct worker_order order;
    int source = file_of(bytes, size);
    while (read_order(source, &order))
        assert(order.length_ns <= INT64_MAX / 2); /* A turn's deadline adds the clock to it. */
    close(source);
    return 0;
}
