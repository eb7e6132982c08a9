"""CSV and its kin, as people save and type them: one row per run, or one column per arm.

Every row ends as a trial, as an invalid trial, or as a refusal that names its line. Every column is
understood, or goes on to `unknown_columns`, which shows it to be harmless or asks about it.
"""
