/* File operations in the working folder, as unit costs for `heptare explain`. */
#include "micro.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define IN_FOLDER 20
#define SMALL 1024
#define LARGE (128 << 10)
#define FILE_BYTES (16 << 20)

static char block[LARGE];
static int file, folder;
static size_t size;
static off_t offset;

static void stat_deep(void) { MUST(stat("a/b/c/d/file", &(struct stat){0})); }

static void stat_missing(void)
{
    if (stat("missing", &(struct stat){0}) < 0 && errno != ENOENT)
        give_up_on("stat");
}

static void deep_stat_ns(void)
{
    static const char *const folders[] = {"a", "a/b", "a/b/c", "a/b/c/d"};
    for (size_t at = 0; at < 4; at++)
        MUST(mkdir(folders[at], 0755));
    close(make_file("a/b/c/d/file", 0));
    report(repeated_ns(stat_deep));
}

static void missing_ns(void) { report(repeated_ns(stat_missing)); }

static off_t next_offset(void) { return offset = (offset + (off_t)size) % FILE_BYTES; }
static void read_block(void) { MUST(pread(file, block, size, next_offset())); }

static void append_block(void)
{
    if (next_offset() == 0)
        MUST(ftruncate(file, 0));
    MUST(pwrite(file, block, size, offset));
}

INLINED void transfer(size_t bytes, void (*operation)(void))
{
    size = bytes;
    file = make_file("data", operation == read_block ? FILE_BYTES : 0);
    report(repeated_ns(operation));
    MUST(unlink("data"));
}

static void small_read_ns(void) { transfer(SMALL, read_block); }
static void large_read_ns(void) { transfer(LARGE, read_block); }
static void small_write_ns(void) { transfer(SMALL, append_block); }
static void large_write_ns(void) { transfer(LARGE, append_block); }

static void make_folder(const char *name) { MUST(mkdir(name, 0755)); }
static void look_at(const char *name) { MUST(fstatat(folder, name, &(struct stat){0}, 0)); }
static void set_mode(const char *name) { MUST(fchmodat(folder, name, 0600, 0)); }
static void remove_file(const char *name) { MUST(unlinkat(folder, name, 0)); }

static void open_with(const char *name, int flags, bool transfers)
{
    MUST(file = openat(folder, name, flags, 0644));
    if (transfers)
        MUST(flags & O_CREAT ? write(file, block, SMALL) : read(file, block, SMALL));
    close(file);
}

static void create(const char *name) { open_with(name, O_WRONLY | O_CREAT | O_EXCL, true); }
static void read_first(const char *name) { open_with(name, O_RDONLY, true); }

static void list(const char *name)
{
    DIR *entries = opendir(name);
    if (!entries)
        give_up_on("opendir");
    while (readdir(entries))
        continue;
    closedir(entries);
}

/* Only the operation is timed, and not the way to its folder. */
static void for_each(int in_each, void (*operation)(const char *))
{
    const char *given = getenv("MICRO_FOLDERS");
    int folders = given && atoi(given) > 0 ? atoi(given) : 100;
    char name[32];
    int64_t took_ns = 0;
    for (int number = 0; number < folders; number++) {
        snprintf(name, sizeof name, "folder-%d", number);
        folder = in_each ? open(name, O_RDONLY | O_DIRECTORY) : -1;
        int64_t began_ns = now_ns();
        if (!in_each)
            operation(name);
        for (int at = 0; at < in_each; at++) {
            snprintf(name, sizeof name, "file-%d", at);
            operation(name);
        }
        took_ns += now_ns() - began_ns;
        close(folder);
    }
    report((double)took_ns / folders / (in_each ? in_each : 1));
}

static void make_folder_ns(void) { for_each(0, make_folder); }
static void create_ns(void) { for_each(IN_FOLDER, create); }
static void list_ns(void) { for_each(0, list); }
static void first_stat_ns(void) { for_each(IN_FOLDER, look_at); }
static void first_read_ns(void) { for_each(IN_FOLDER, read_first); }
static void first_change_ns(void) { for_each(IN_FOLDER, set_mode); }
static void remove_ns(void) { for_each(IN_FOLDER, remove_file); }

/* These use more files than a sandbox caches, so that each file is new to it. */
static void many_files(void)
{
    run_in_child("make_folder_ns", make_folder_ns);
    run_in_child("create_ns", create_ns);
    run_in_child("list_ns", list_ns);
    run_in_child("first_stat_ns", first_stat_ns);
    run_in_child("first_read_ns", first_read_ns);
    run_in_child("first_change_ns", first_change_ns);
    run_in_child("remove_ns", remove_ns);
}

const struct micro file_micros[] = {
    {"deep_stat_ns", deep_stat_ns},
    {"missing_ns", missing_ns},
    {"small_read_ns", small_read_ns},
    {"large_read_ns", large_read_ns},
    {"small_write_ns", small_write_ns},
    {"large_write_ns", large_write_ns},
    {"many_files", many_files},
    {NULL, NULL},
};
