"""The metrics as plain functions on arrays."""

import math
from typing import Any, Literal

from numpy.typing import ArrayLike

import scopescore
from scopescore.data import Points


def rmsmd(
    truth: ArrayLike | Points,
    result: ArrayLike | Points,
    *,
    mode: Literal["movie", "frame", "time"] = "movie",
    time_scale: float | None = None,
    align: Literal["none", "rigid"] = "none",
    threads: int | None = None,
) -> float:
    """The root mean square minimum distance between M true points S and N estimates X.

        RMSMD^2 = (sum over s of min |x - s|^2 + sum over x of min |x - s|^2) / (M + N)

    It is defined in Y. Sun, Scientific Reports 8, 17211 (2018). Time is about (M + N) log(M + N) in few
    dimensions, and memory is linear. `scopescore.score` also gives kernel pairs, partners and the alignment.

    Args:
        truth: M x d coordinates, or Points to give frames as well. Repeated rows count each time, but in
            mode "movie" a truth with frames counts each distinct position once.
        result: N x d coordinates in the same unit, or Points.
        mode: "movie" pools all frames. "frame" seeks partners within each frame, and leaves out frames with
            an empty side. "time" adds the axis `time_scale` * frame.
        time_scale: the length that one frame counts as.
        align: "rigid" first shifts and rotates the result onto the truth.
        threads: at most this many; by default all available cores.

    Returns:
        A length in the unit of the coordinates. NaN when either side is empty.

    Raises:
        InputError: a coordinate is not finite, the dimensions differ, or a parameter is invalid.

    Example:
        >>> rmsmd([[0, 0], [10, 0]], [[3, 4], [10, 5]])
        5.0
    """
    parameters = {"mode": mode, "time_scale": time_scale, "align": align}
    return _values("rmsmd", truth, result, parameters, threads)["rmsmd"]


def detection(
    truth: ArrayLike | Points,
    result: ArrayLike | Points,
    radius: float | None = None,
    *,
    na: float | None = None,
    wavelength: float | None = None,
    fn_rule: Literal["nearest", "region"] = "nearest",
    threads: int | None = None,
) -> dict[str, float]:
    """Detection scores within a radius, as in Y. Sun, Scientific Reports 8, 17211 (2018).

    An estimate at most `radius` from a true point is a true positive, and any other is a false positive.
    Several may share one true point. It takes one of the two searches of `rmsmd`.

        precision = TP / (TP + FP)      recall = TP / (TP + FN)      jac = TP / (TP + FP + FN)
        accuracy  = root mean square distance of the true positives to their nearest true points

    Args:
        truth: M x d coordinates, or Points. With frames, each distinct position counts once.
        result: N x d coordinates in the same unit, or Points.
        radius: in the unit of the coordinates.
        na: with `wavelength` in nm, makes the spot's FWHM the radius. The coordinates must then be in nm.
        wavelength: see `na`.
        fn_rule: a true point is a false negative when it is the nearest of no true positive ("nearest"), or
            when no estimate is within the radius ("region").
        threads: at most this many; by default all available cores.

    Returns:
        tp, fp, fn, accuracy (a length), precision, recall and jac (from 0 to 1), radius, truth_points and
        result_points. Accuracy is NaN without true positives. With an empty side so are the three ratios.

    Raises:
        InputError: a coordinate is not finite, the dimensions differ, or a parameter is invalid.

    Example:
        >>> found = detection([[0, 0], [100, 0]], [[3, 4], [50, 50]], radius=5)
        >>> found["tp"], found["fp"], found["fn"], found["accuracy"]
        (1, 1, 1, 5.0)
    """
    parameters = {"radius": radius, "na": na, "wavelength": wavelength, "fn_rule": fn_rule}
    return _values("detection", truth, result, parameters, threads)


def challenge(
    truth: ArrayLike | Points, result: ArrayLike | Points, *, threads: int | None = None, **parameters: Any
) -> dict[str, float]:
    """The SMLM challenge's scores, as in D. Sage et al., Nature Methods 16, 387 (2019).

    Points pair one to one, within a frame and within `lateral` (250 nm) and `axial` (500 nm). Time and memory
    follow the number of points and of candidate pairs.

    Args:
        truth: M x 2 or M x 3 coordinates in nm, which are one frame, or Points with frames and photons.
        result: the same for the estimates.
        threads: at most this many; by default all available cores.
        parameters: those of the metric, such as `lateral`, `matching` or `border`.

    Returns:
        tp, fp, fn, ratios from 0 to 1, errors in nm and efficiencies up to 100. Errors and efficiencies are
        NaN without a pair, as is any ratio over 0.

    Example:
        >>> found = challenge([[0, 0], [1000, 0]], [[3, 4]])
        >>> found["jaccard"], found["rmse_lateral"]
        (0.5, 5.0)
    """
    return _values("challenge", truth, result, parameters, threads)


def particles(truth: Points, result: Points, gate: float, *, threads: int | None = None) -> dict[str, float]:
    """The particle tracking challenge's scores, as in N. Chenouard et al., Nature Methods 11, 281 (2014).

    Both sides need `frame` and `id`. `gate` is in the unit of the coordinates. Undefined values are NaN.

    Example:
        >>> track = {"frame": [0, 1], "id": [7, 7]}
        >>> particles(Points([[0, 0], [1, 0]], **track), Points([[0, 3], [1, 3]], **track), gate=5)["alpha"]
        0.4
    """
    return _values("particles", truth, result, {"gate": gate}, threads)


def frc(
    points: ArrayLike | Points,
    other: ArrayLike | Points | None = None,
    *,
    threads: int | None = None,
    **parameters: Any,
) -> float:
    """Resolution by Fourier ring correlation, as in R. Nieuwenhuizen et al., Nature Methods 10, 557 (2013).

    Args:
        points: Points with frames, which are split into alternate blocks. A bare array in nm needs `other`,
            or `split="random"`.
        other: the second half, if `points` is the first.
        threads: at most this many; by default all available cores.
        parameters: those of the metric, such as `block` or `pixel`.

    Returns:
        A length in nm. NaN if a half is empty or the curve never properly crosses 1/7.
    """
    if other is None:
        return _values("frc", None, points, parameters, threads)["resolution"]
    return _values("frc", points, other, {"split": "tables", **parameters}, threads)["resolution"]


def nena(points: ArrayLike, frame: ArrayLike, radius: float = 100, *, threads: int | None = None) -> float:
    """The precision per lateral axis, as in U. Endesfelder et al., Histochem. Cell Biol. 141, 629 (2014).

    It is fitted to the distances below `radius` between points, in nm, of consecutive frames. NaN with fewer
    than 100 of those, or if they show no peak.
    """
    return _values("nena", None, Points(points, frame), {"radius": radius}, threads)["sigma"]


def _values(
    metric: str, truth: object, result: object, parameters: dict[str, Any], threads: int | None
) -> dict[str, float]:
    values = scopescore.score(truth, result, metric, {metric: parameters}, threads=threads)[metric].values
    return {name: math.nan if value is None else value for name, value in values.items()}
