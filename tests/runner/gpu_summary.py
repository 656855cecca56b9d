"""The end of a run on a GPU: its steps, its failures, what was left out, and the figures.

Machines that are lent by the minute often return only the end of the output, so the summary has
under 100 lines and 12,000 characters. The log has the rest.
"""

import collections
import re

LINES, WIDTH = 99, 119
OUTCOMES = {"passed": "passed", "failed": "failed", "running": "cut short", "skipped": "skipped"}
SANITIZER_REPORT = re.compile(r"^={9} (?!COMPUTE-SANITIZER|ERROR SUMMARY: 0 |.*=$)(.*\S)", re.M)


def step_lines(results):
    for result in results:
        counts = [(len(result.tests(outcome)), word) for outcome, word in OUTCOMES.items()]
        tests = ", ".join(f"{count} {word}" for count, word in counts if count)
        line = f"{result.name:<24}{result.seconds:4.0f} s  {result.fault or 'passed'}"
        yield f"{line} ({tests})" if tests else line


def failure_lines(result):
    """Tests that failed for one reason are told once. Any other failure is told by its output."""
    by_reason = collections.defaultdict(list)
    for test in result.tests("running"):
        by_reason["it crashed, hung, or was running when the time ran out"].append(test)
    for test, why in result.tests("failed").items():
        by_reason[" ".join(why.split())[:WIDTH]].append(test)
    told = SANITIZER_REPORT.findall(result.output)[:4]
    if not told and not by_reason:
        told = [line for line in result.output.splitlines() if line.strip()][-4:]
    yield from (f"{result.name}: {line}" for line in told)
    for why, (test, *others) in by_reason.items():
        count = f"{1 + len(others)} tests, such as " if others else ""
        yield f"{count}{test.removeprefix('tests/')}"
        yield f"    {why}"


def left_out_lines(results):
    for result in results:
        if waiting := result.tests("waiting"):
            yield f"{result.name}: {len(waiting)} tests never started, from {next(iter(waiting))}"
    reasons = collections.Counter(why for r in results for why in r.tests("skipped").values())
    yield from (f"{count} skipped: {why}" for why, count in reasons.most_common())


def figure_lines(results, room):
    """A row for each figure and a column for each build. Short of room, those with targets stay."""
    rows, builds = collections.defaultdict(dict), {"": None}
    for result in results:
        benchmark, _, build = result.name.partition("/")
        seen = collections.Counter()
        for record in (record for record in result.records if "figure" in record):
            seen[record["what"]] += 1
            rows[benchmark, record["what"], seen[record["what"]]][build] = record
            builds[build] = None

    def urgency(key):
        verdict = rows[key].get("", {}).get("verdict", "")
        return "MISSED" not in verdict, not verdict

    kept = set(sorted(rows, key=urgency)[: room - 1 if len(rows) < room else room - 2])
    if rows:
        yield " " * 58 + "".join(f"{build or 'default':>10}" for build in builds)
    for key, row in rows.items():
        if key in kept:
            cells = "".join(f"{row[b]['figure'] if b in row else '':>10}" for b in builds)
            unit, verdict = next(iter(row.values()))["unit"], row.get("", {}).get("verdict", "")
            yield f"{key[1]:<58.58}{cells} {unit:<7}{verdict}"
    if len(kept) < len(rows):
        yield f"... and {len(rows) - len(kept)} more figures, in the log"


def section(title, lines, room):
    lines = list(lines)
    if len(lines) > room:
        lines[room - 1 :] = [f"... and {len(lines) - room + 1} more lines, in the log"]
    return [f"-- {title}", *lines] if lines else []


def summarize(title, results, notes, log_path):
    failed = [result for result in results if result.fault]
    verdict = f"FAILED: {' '.join(r.name for r in failed)}" if failed else "Every step passed."
    figures = [record for r in results if "/" not in r.name for record in r.records]
    if missed := sum("MISSED" in record.get("verdict", "") for record in figures):
        verdict = f"Targets missed: {missed}. {verdict}"

    lines = [f"== Summary for {title}", *section("Steps", step_lines(results), 24)]
    lines += section("Failures", (line for r in failed for line in failure_lines(r)), 26)
    lines += section("Left out", [*notes, *left_out_lines(results)], 12)
    room = LINES - len(lines) - 3
    lines += section("Figures", figure_lines(results, room), room)
    lines += [f"The full log is {log_path}", verdict]
    return "".join(f"{line[:WIDTH].rstrip()}\n" for line in lines)
