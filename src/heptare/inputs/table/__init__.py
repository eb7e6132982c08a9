"""CSV and its kin, as people save and type them: one row per run, or one column per arm.

Every row ends as a trial, as an invalid trial, or as a refusal that names its line. Every column is
understood, or is shown to be harmless, or is asked about.

Start at `reader.read_table`, which takes one file through these steps:

1. `cells` finds the header, and splits the text below it into columns.
2. `rows` sets aside comments, rules and totals.
3. `meanings` decides what each column is, from its `headers` and the user's `choices`.
4. `column_units` finds the unit of each column of values, with the grammar in `units`.
5. `labels` and `numbers` read the cells.

`trials.trials_of` then takes all tables together:

6. `repeated_rows` drops the rows that stand in two tables.
7. `unknown_columns` tests whether the remaining columns bear on the times.
8. The copies of one trial are averaged.
"""
