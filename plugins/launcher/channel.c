/* Bytes and open files over a Unix socket. */
#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(MAX_FILES * sizeof(int))];
};

bool send_all(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

bool receive_all(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, (char *)bytes + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static struct msghdr message_for(union control *control, int count)
{
    static char byte;
    static struct iovec content = {&byte, 1};
    memset(control, 0, sizeof *control);
    return (struct msghdr){.msg_iov = &content, .msg_iovlen = 1, .msg_control = control,
                           .msg_controllen = CMSG_SPACE((size_t)count * sizeof(int))};
}

bool send_files(int socket, const int *files, int count)
{
    union control control;
    size_t size = (size_t)count * sizeof *files;
    struct msghdr message = message_for(&control, count);
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), files, size);
    return count == 0 || sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

bool receive_files(int socket, int *files, int count)
{
    union control control;
    size_t size = (size_t)count * sizeof *files;
    struct msghdr message = message_for(&control, count);
    if (count > 0 && (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != 1 ||
                      control.header.cmsg_len != CMSG_LEN(size)))
        return false;
    memcpy(files, CMSG_DATA(&control.header), size);
    return true;
}

/* Lists the files that a program started now would inherit. Returns -1 if they do not fit. */
int list_open_files(int *files, int room)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return -1;
    for (struct dirent *entry; count >= 0 && (entry = readdir(folder));) {
        int file = atoi(entry->d_name);
        if (*entry->d_name == '.' || fcntl(file, F_GETFD) != 0)
            continue;
        if (count < room)
            files[count++] = file;
        else
            count = -1;
    }
    closedir(folder);
    return count;
}
