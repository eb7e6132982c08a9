"""heptare's tables in pandas: python example.py [INPUT...]

Without an input it recomputes the published study that lies beside it.
"""

import sys
from pathlib import Path

import heptare

inputs = sys.argv[1:] or [str(Path(__file__).with_name("bilanovic-2017.csv"))]
trials = heptare.load(inputs)  # one row per trial
table = heptare.overhead(trials, budget_pct=2.0)  # one row per metric, kernel, arm and slot count

times = table[(table["metric"] == "wall_s") & (table["arm"] != table["versus"])]
for (workload, kernel), rows in times.groupby(["workload", "kernel"], sort=False):
    print(f"\nOverhead in % {workload} {kernel}".rstrip())
    by_slots = rows.pivot_table("overhead_pct", "slots", "arm", sort=False)
    print(by_slots.round(2).to_string())

# Any selection of the trials will do, such as the fullest load alone.
fullest = trials[trials["slots"] == trials["slots"].max()]
answers = heptare.overhead(fullest).query("headline")
columns = ["kernel", "arm", "slots", "overhead_pct", "ci_low_pct", "ci_high_pct", "verdict"]
print("\nAt the fullest load")
print(answers[columns].round(2).to_string(index=False))
