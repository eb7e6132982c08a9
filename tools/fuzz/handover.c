/* The task as the inner launcher receives it. The input is its four counts, and then its texts. */
#include "../../plugins/launcher/launcher.h"
#include "fuzz.h"

#include <sys/socket.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct task sent, received;
    int16_t counts[4];
    take(counts, sizeof counts, &bytes, &size);
    sent.word_count = (size_t)counts[0];
    sent.variable_count = (size_t)counts[1];
    sent.text_size = (size_t)counts[2];
    sent.file_count = counts[3];
    int link[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
    assert(send_all(link[0], &sent, sizeof sent) && send_all(link[0], bytes, size));
    close(link[0]);
    if (receive_task(link[1], &received)) {
        assert(received.words[0] && !received.words[received.word_count]);
        free(received.words[0]);
        free(received.words);
    }
    close(link[1]);
    return 0;
}
