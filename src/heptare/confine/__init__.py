"""Learns seccomp, AppArmor and SELinux profiles from what a workload does."""
