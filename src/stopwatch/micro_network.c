/* TCP between two processes, over the loopback interface. */
#include "micro.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static int near, far;
static char block[65536];

static void connect_pair(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener, on = 1;
    MUST(listener = socket(AF_INET, SOCK_STREAM, 0));
    MUST(bind(listener, (struct sockaddr *)&address, size));
    MUST(listen(listener, 1));
    MUST(getsockname(listener, (struct sockaddr *)&address, &size));
    MUST(near = socket(AF_INET, SOCK_STREAM, 0));
    MUST(connect(near, (struct sockaddr *)&address, size));
    MUST(far = accept(listener, NULL, NULL));
    close(listener);
    MUST(setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    MUST(setsockopt(far, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
}

static void round_trip(void)
{
    MUST(write(near, block, 1));
    await_answer(near);
}

static void send_block(void)
{
    for (ssize_t done = 0, sent; done < (ssize_t)sizeof block; done += sent)
        MUST(sent = write(near, block + done, sizeof block - (size_t)done));
}

static void select_tcp_ns(void)
{
    connect_pair();
    report(select_ns(near));
}

static void tcp_round_trip_ns(void)
{
    connect_pair();
    start_partner(far, far, 1);
    report(repeated_ns(round_trip));
}

static void tcp_bytes_per_s(void)
{
    connect_pair();
    start_partner(far, -1, sizeof block);
    report(1e9 * sizeof block / repeated_ns(send_block));
}

const struct micro network_micros[] = {
    {"select_tcp_ns", select_tcp_ns},
    {"tcp_round_trip_ns", tcp_round_trip_ns},
    {"tcp_bytes_per_s", tcp_bytes_per_s},
    {NULL, NULL},
};
