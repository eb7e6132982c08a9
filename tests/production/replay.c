/* Gives one file to a harness of tools/fuzz, so that a finding can be tested without libFuzzer. */
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int main(int argc, char **argv)
{
    static uint8_t bytes[65536];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    return file ? LLVMFuzzerTestOneInput(bytes, fread(bytes, 1, sizeof bytes, file)) : 2;
}
