/* The inner role's talk with the worker: it says what it waits for, and gets an order.
 *
 * That goes through two named pipes in the slot's folder. Under another kernel they lead nowhere,
 * and the outer stopwatch passes the same lines on, through standard output and input. */
#include "stopwatch.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* Over a century, and still far from overflow in nanoseconds. */
#define MAX_LENGTH_US (INT64_MAX / 2000)

static int orders = -1, replies = -1;
static bool has_lifeline;

bool open_pipes(const char *orders_path, const char *replies_path)
{
    /* This fails unless the worker has the very same pipe open, so it proves the way. */
    replies = open(replies_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (replies >= 0)
        orders = open(orders_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return orders >= 0;
}

void use_lifeline(bool lifeline)
{
    has_lifeline = lifeline;
}

static bool read_order(int source, struct worker_order *order)
{
    char line[32];
    size_t length = 0;
    do { /* a console may hand a line over in pieces */
        ssize_t size = read(source, line + length, sizeof line - 1 - length);
        if (size <= 0)
            return false;
        length += (size_t)size;
    } while (line[length - 1] != '\n');
    line[length] = '\0';
    int64_t length_us = strtoll(line + 1, NULL, 10);
    if (length_us > MAX_LENGTH_US || length_us < -MAX_LENGTH_US)
        return false;
    *order = (struct worker_order){.is_turn = line[0] == 't', .length_ns = 1000 * length_us};
    return true;
}

static bool await_order(int source, struct worker_order *order)
{
    int lifeline = has_lifeline && source != STDIN_FILENO ? STDIN_FILENO : -1;
    for (;;) {
        struct pollfd watched[] = {
            {source, POLLIN, 0}, {signal_descriptor(), POLLIN, 0}, {lifeline, POLLIN, 0}};
        ppoll(watched, 3, NULL, NULL);
        if (watched[2].revents || (watched[1].revents && told_to_end()))
            return false;
        if (watched[0].revents)
            return read_order(source, order);
    }
}

bool ask_worker(enum state state, struct worker_order *order)
{
    const char line[] = {(char)state, '\n'};
    if (orders >= 0)
        return write(replies, line, sizeof line) == sizeof line && await_order(orders, order);
    mark(WAITS, "%c", has_lifeline ? state : UNREACHABLE);
    *order = (struct worker_order){0};
    return !has_lifeline || await_order(STDIN_FILENO, order);
}

/* The worker writes to one copy after another, and gives each the time that is left until all go. */
void wait_out(const struct worker_order *order)
{
    struct timespec delay = {order->length_ns / NS_PER_S, order->length_ns % NS_PER_S};
    if (order->length_ns > 0)
        ppoll(NULL, 0, &delay, NULL);
}
