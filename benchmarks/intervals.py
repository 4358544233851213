"""How often a comparison's 95% intervals hold the truth, by simulation. Nothing here is timed."""

from functools import partial

from benchmarks.harness import heading, row
from tests.comparison.persisting import fading, faint, independent, jumping, layered, rates, smooth

FRAMES = (20, 50, 200, 1000)
SHARES = {"a tenth": 0.1, "a fifth": 0.2, "the whole": 1}
simulated = partial(rates, runs=1000)


def show(name, kind, share=0, **options):
    found = [simulated(kind, frames, share, **options) for frames in FRAMES]
    row(name, *(" / ".join(f"{100 * rate:.0f}" for rate in each) for each in found))


def main():
    columns = [f"{frames:,} frames" for frames in FRAMES]
    heading("Given / covered / false lead, %", *columns)
    show("independent", independent)
    for kind in (fading, smooth, jumping, layered, faint):
        for name, share in SHARES.items():
            show(f"{kind.__name__}, {name}", kind, share)
    show("independent, recall 99.7%", independent, odds=6)
    show("fading, a fifth, recall 98%", fading, 0.2, odds=4)
    show("fading, the whole, three movies", fading, 1, movies=3, runs=500)
    show("independent, ten results", independent, results=10, runs=300)
    show("fading, a fifth, ten results", fading, 0.2, results=10, runs=300)

    heading("A lead of three standard errors is clear, %", *columns)
    for results in (2, 10):
        found = [
            simulated(independent, n, results=results, runs=3000 // results, ahead=3 * 0.7 * (2 / n) ** 0.5)
            for n in FRAMES
        ]
        row(f"independent, {results} results", *(f"{100 * each.led:.0f}" for each in found))


if __name__ == "__main__":
    main()
