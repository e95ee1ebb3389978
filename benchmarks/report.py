"""A suite's tables, as docs/benchmarks.md shows them, and its exit status."""

import sys

import pandas as pd

from .timing import Run

FASTEST = "the fastest peer that agrees"
RACES = ("job", "shortlist", "peer", "its time", "ratio", "target", "same answer")
REFERENCES = ("job", "shortlist", "reference, not a peer", "its time", "its over ours", "target")
ALONE = ("job with no peer", "shortlist", "check")


class Report:
    """Prints its tables on leaving a `with` block, and then fails if any answer differed."""

    def __init__(self):
        self.rows = {RACES: [], REFERENCES: [], ALONE: []}
        self.skips, self.failures = [], []

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        for header, rows in self.rows.items():
            if rows:
                print_table(header, rows)
        for line in self.skips:
            print(f"\nSkipped {line}.")
        if self.failures and not error:
            sys.exit("\n".join(["\nThe answers differ:", *self.failures]))

    def checked(self, job, verdict):
        """The verdict as a cell. One that disagrees will fail the run."""
        if verdict.agrees or verdict.other_job:
            return verdict.words
        self.failures.append(f"{job}: {verdict.words}")
        return f"**DIFFERS**: {verdict.words}"

    def race(self, job, ours, peers, rule, targets):
        """A row for each peer, quickest first. The first that agrees is bold.

        `rule` and `targets` go by the peer's name; one rule may serve all, and a target may be
        set for FASTEST.
        """
        runs = {name: run for name, run in peers.items() if isinstance(run, Run)}
        self.skips += [
            f"{name} on {job}: {peers[name].reason}" for name in peers if name not in runs
        ]
        has_leader = False
        for name, run in sorted(runs.items(), key=lambda item: item[1].seconds):
            verdict = (rule[name] if isinstance(rule, dict) else rule)(ours.answer, run.answer)
            leads, has_leader = verdict.agrees and not has_leader, has_leader or verdict.agrees
            target = max(targets.get(name, 0), targets.get(FASTEST, 0) if leads else 0)
            comparison = (
                _compared(run.seconds / ours.seconds, target) if verdict.agrees else ("-", "-")
            )
            peer = f"**{name}**" if leads and len(runs) > 1 else name
            same = self.checked(f"{job}, against {name}", verdict)
            self.rows[RACES].append(
                [job, span(ours.seconds), peer, span(run.seconds), *comparison, same]
            )
        if not runs:
            self.alone(job, ours.seconds)

    def beside(self, job, seconds, reference, its_seconds, target):
        """For a floor, or ourselves at another setting."""
        comparison = _compared(its_seconds / seconds, target)
        self.rows[REFERENCES].append(
            [job, span(seconds), reference, span(its_seconds), *comparison]
        )

    def alone(self, job, seconds, verdict=None):
        check = "-" if verdict is None else self.checked(job, verdict)
        self.rows[ALONE].append([job, span(seconds), check])


def _compared(ratio, target):
    goal = f"{target:g}x" + ", **missed**" * int(ratio < target) if target else "none"
    return times(ratio), goal


def times(ratio):
    return f"{ratio:,.{2 if ratio < 1 else 1 if ratio < 100 else 0}f}x"


def span(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def print_frame(caption, frame, digits=3):
    def text(value):
        if pd.isna(value):
            return ""
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    print(f"\n{caption}:")
    rows = [map(text, line) for line in frame.itertuples()]
    print_table([frame.index.name or "", *map(str, frame)], rows)
