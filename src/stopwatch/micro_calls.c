/* Single system calls, as McVoy and Staelin define them for lmbench, and memory. */
#include "micro.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SELECTED 500
#define REGION (16 << 20)

static int file, highest;
static char byte;
static fd_set watched;
static size_t page;

int make_file(const char *path, size_t size)
{
    static const char block[4096];
    int made = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    MUST(made);
    for (size_t done = 0; done < size; done += sizeof block)
        MUST(write(made, block, sizeof block));
    return made;
}

static void call_gettid(void) { MUST(syscall(SYS_gettid)); }
static void call_getppid(void) { MUST(syscall(SYS_getppid)); }
static void call_read(void) { MUST(read(file, &byte, 1)); }
static void call_write(void) { MUST(write(file, &byte, 1)); }
static void call_stat(void) { MUST(stat("file", &(struct stat){0})); }
static void call_fstat(void) { MUST(fstat(file, &(struct stat){0})); }

static void open_and_close(void)
{
    MUST(file = open("file", O_RDONLY));
    MUST(close(file));
}

static void call_select(void)
{
    fd_set writable = watched;
    MUST(select(highest + 1, NULL, &writable, NULL, &(struct timeval){0, 0}));
}

double select_ns(int descriptor)
{
    for (int made = 0; made < SELECTED; made++) {
        MUST(highest = dup(descriptor));
        FD_SET(highest, &watched);
    }
    return repeated_ns(call_select);
}

static char *map(size_t size, int flags, int from)
{
    char *region = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, from, 0);
    if (region == MAP_FAILED)
        give_up_on("mmap");
    return region;
}

static void touch_fresh_pages(void)
{
    volatile char *region = map(REGION, MAP_ANONYMOUS, -1);
    madvise((void *)region, REGION, MADV_NOHUGEPAGE); /* so that each page is one fault */
    for (size_t at = 0; at < REGION; at += page)
        region[at] = 1;
    munmap((void *)region, REGION);
}

static void map_and_touch(int flags, int from)
{
    volatile char *region = map(16 * page, flags, from);
    region[0] = 1;
    munmap((void *)region, 16 * page);
}

static void map_memory(void) { map_and_touch(MAP_ANONYMOUS, -1); }
static void map_file(void) { map_and_touch(0, file); }

INLINED void time_with(int descriptor, void (*operation)(void))
{
    if ((file = descriptor) < 0)
        give_up_on("open");
    page = (size_t)sysconf(_SC_PAGESIZE);
    report(repeated_ns(operation));
}

static void gettid_ns(void) { time_with(0, call_gettid); }
static void null_call_ns(void) { time_with(0, call_getppid); }
static void read_ns(void) { time_with(open("/dev/zero", O_RDONLY), call_read); }
static void write_ns(void) { time_with(open("/dev/null", O_WRONLY), call_write); }
static void stat_ns(void) { time_with(make_file("file", 0), call_stat); }
static void fstat_ns(void) { time_with(make_file("file", 0), call_fstat); }
static void open_close_ns(void) { time_with(close(make_file("file", 0)), open_and_close); }
static void select_files_ns(void) { report(select_ns(make_file("file", 0))); }
static void map_ns(void) { time_with(0, map_memory); }
static void map_file_ns(void) { time_with(make_file("file", 1 << 20), map_file); }

static void page_fault_ns(void)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    report(repeated_ns(touch_fresh_pages) * (double)page / REGION);
}

const struct micro call_micros[] = {
    {"gettid_ns", gettid_ns},
    {"null_call_ns", null_call_ns},
    {"read_ns", read_ns},
    {"write_ns", write_ns},
    {"stat_ns", stat_ns},
    {"fstat_ns", fstat_ns},
    {"open_close_ns", open_close_ns},
    {"select_files_ns", select_files_ns},
    {"page_fault_ns", page_fault_ns},
    {"map_ns", map_ns},
    {"map_file_ns", map_file_ns},
    {NULL, NULL},
};
