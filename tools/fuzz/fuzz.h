/* What the harnesses for libFuzzer share. parsers.py builds and runs them. */
#ifndef HEPTARE_FUZZ_H
#define HEPTARE_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The copy has room for its NUL and no more, so that ASan sees a read of one byte too far. */
static inline char *text_of(const uint8_t *bytes, size_t size)
{
    char *text = calloc(size + 1, 1);
    return memcpy(text, bytes, size);
}

/* Fills the place from the front of the input, and with zeros once that is used up. */
static inline void take(void *place, size_t wanted, const uint8_t **bytes, size_t *size)
{
    size_t taken = wanted < *size ? wanted : *size;
    memset(place, 0, wanted);
    memcpy(place, *bytes, taken);
    *bytes += taken;
    *size -= taken;
}

/* Returns a file in memory that holds the bytes, ready to be read. */
static inline int file_of(const uint8_t *bytes, size_t size)
{
    int file = memfd_create("input", 0);
    ssize_t written = pwrite(file, bytes, size, 0);
    assert(written == (ssize_t)size);
    return file;
}

#endif
