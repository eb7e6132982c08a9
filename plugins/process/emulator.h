/* It is a header alone, so that the Slurm plugin can use it without the rest of this folder. */
#ifndef HEPTARE_EMULATOR_H
#define HEPTARE_EMULATOR_H

#include <stdbool.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#define HYPERVISOR_LEAF 0x40000000

/* Whether QEMU runs this x86 CPU in software. Most of its CPU models have the same name under KVM,
 * so only the hypervisor's signature tells. */
static inline bool hypervisor_is_emulator(void)
{
#ifdef __x86_64__
    unsigned last_leaf, signature[3];
    __cpuid(HYPERVISOR_LEAF, last_leaf, signature[0], signature[1], signature[2]);
    return memcmp(signature, "TCGTCGTCGTCG", sizeof signature) == 0;
#else
    return false;
#endif
}

#endif
