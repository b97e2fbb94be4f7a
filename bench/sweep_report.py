"""Turns the sweep's records into Markdown tables."""

import collections
import statistics

from briskfit.bench._race import format_seconds
from sweep_subjects import FORMS

COLUMNS = {
    "Tiny": ("tiny", "2 threads"),
    "Usual": ("usual", "2 threads"),
    "10x": ("10x", "2 threads"),
    "Usual, 1 thread": ("usual", "1 thread"),
    "Usual, AVX2": ("usual", "AVX2"),
}


def rival(record):
    """The fastest peer. For an import, one row, or a call under 1 ms it is the oracle instead."""
    peers = {name: seconds for name, seconds in record["seconds"].items() if name != "briskfit"}
    is_brief = record["call"] == "one row" or max(peers.values()) < 1e-3
    return next(iter(peers)) if is_brief else min(peers, key=peers.get)


def ratio(record):
    return record["seconds"][rival(record)] / record["seconds"]["briskfit"]


def shown(record):
    if record is None:
        return "-"
    text = f"{ratio(record):.0f}" if ratio(record) >= 9.95 else f"{ratio(record):.1f}"
    return (text if float(text) >= 1 else f"**{text}**") + ("" if record["agrees"] else " WRONG")


def table(titles, rows, left):
    """The first `left` columns hold text, and the others numbers."""
    rule = ["---"] * left + ["--:"] * (len(titles) - left)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (titles, rule, *rows))


def summary(records):
    groups = collections.defaultdict(list)
    for record in records:
        kind = record["call"] if record["call"] in ("fit", "one row", "import") else "query"
        groups[kind, record["setting"]].append(ratio(record))
    rows = [
        [*key, str(len(v)), f"{statistics.geometric_mean(v):.1f}", f"{min(v):.1f}"]
        for key, v in sorted(groups.items())
    ]
    return table(["Calls", "Setting", "Cases", "Geometric mean", "Lowest"], rows, 2)


def by_form(records, place):
    return " ".join(shown(records.get((*place, form))) for form in FORMS)


def every_call(records):
    calls = collections.defaultdict(dict)
    for r in records:
        if r["call"] != "import":
            calls[r["subject"], r["call"]][r["size"], r["setting"], r["form"]] = r
    rows = [
        [*key, *(by_form(own, place) for place in COLUMNS.values())] for key, own in calls.items()
    ]
    return table(["Model", "Call", *COLUMNS], rows, 2)


def imports(records):
    rows = [
        [r["subject"], rival(r), format_seconds(r["seconds"]["briskfit"]), shown(r)]
        for r in records
        if r["call"] == "import"
    ]
    return table(["Import of", "Peer", "briskfit", "Ratio"], rows, 2)


def largest_fits(records):
    rows = [
        [r["subject"], rival(r), r["shape"]]
        + [format_seconds(r["seconds"][name]) for name in ("briskfit", rival(r))]
        + [f"{r['peak_bytes'][name] / 1e6:.0f}" for name in ("briskfit", rival(r))]
        for r in records
        if (r["call"], r["size"], r["form"]) == ("fit", "10x", "float64")
    ]
    titles = ["Fit", "Fastest peer", "X", "briskfit", "Peer", "briskfit, MB", "Peer, MB"]
    return table(titles, rows, 3)


def report(records):
    raced = [record for record in records if len(record["seconds"]) > 1]
    return "\n\n".join(part(raced) for part in (summary, every_call, imports, largest_fits))
