"""A job whose costs are known, for tests and studies. Its variables say what it does.

EVENTS      how many events (default 20)
UNITS       the work of one event (default 100): 103 is 3% more
SLEEP_PCT   after each event, sleep for this share of the event's CPU time
ONCE_UNITS  extra work in the first event, and again after the last
"""

import os
import time
import zlib

DATA = bytes(number * number % 251 for number in range(60_000))


def work(units: int) -> None:
    for _ in range(units):
        zlib.compress(DATA, 9)


def mark(variable: str) -> None:
    os.write(int(os.environ[variable]), b"\n")


def main() -> None:
    units, once = int(os.environ.get("UNITS", "100")), int(os.environ.get("ONCE_UNITS", "0"))
    sleep_share = float(os.environ.get("SLEEP_PCT", "0")) / 100
    mark("HEPTARE_READY_FD")
    work(once)
    for _ in range(int(os.environ.get("EVENTS", "20"))):
        began_s = time.process_time()
        work(units)
        if sleep_share:
            time.sleep(sleep_share * (time.process_time() - began_s))
        mark("HEPTARE_EVENT_FD")
    work(once)


if __name__ == "__main__":
    main()
