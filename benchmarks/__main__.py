"""`make bench`: runs the benchmarks that have a speed target, and ends with one table and chart.

Arguments name other benchmarks, or fewer.
"""

import json
import subprocess
import sys

from benchmarks.harness import RATIOS, WORK, print_ratios

STANDARD = ["serving", "gateway", "recommender_kernels", "search"]


def draw(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 0.27 * len(rows) + 1), layout="constrained")
    axes = figure.add_subplot()
    labels = [f"{work}  ·  {peer}".replace("`", "") for work, _, peer, *_ in rows]
    ratios = [row[-2] for row in rows]
    colours = ["#2a7f62" if ratio >= 1 else "#d08a1d" for ratio in ratios]
    places = range(len(rows))
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.62, color=colours)
    for place, ratio in enumerate(ratios):
        axes.text(max(ratio, 1) * 1.06, place, f"{ratio:.2f}x", va="center", size=8)
    axes.axvline(1, color="#888888", linewidth=0.8)
    axes.set(
        xscale="log", xlabel="how many times better than the rival", ylim=(len(rows) - 0.4, -0.6)
    )
    axes.set_xticks(ticks := [0.1, 0.2, 0.5, 1, 2, 5, 10, 20], [f"{tick:g}x" for tick in ticks])
    axes.set_xlim(min(ratios) / 1.15, max(ratios) * 1.6)
    axes.set_yticks(places, labels, size=8)
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main(names):
    RATIOS.unlink(missing_ok=True)
    failed = []
    for name in names:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    if len(names) > 1 and RATIOS.exists():
        rows = [json.loads(line) for line in RATIOS.read_text().splitlines()]
        print("\n## all")
        print_ratios(rows)
        draw(rows, WORK / "ratios.png")
        print(f"\nThe chart is in {WORK / 'ratios.png'}")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or STANDARD)
