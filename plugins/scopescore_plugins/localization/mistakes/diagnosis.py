"""Working out what is wrong with a pair. Each test sees the pair as the earlier ones have mended it."""

import math

import numpy as np

from scopescore.data import Points
from scopescore.data.arrays import Floats
from scopescore.plugin import log
from scopescore_plugins.localization.frames import share_a_frame, shift_so_far
from scopescore_plugins.localization.mistakes.depth import depth_error
from scopescore_plugins.localization.mistakes.excerpt import MOST_LAG, excerpt, median
from scopescore_plugins.localization.mistakes.fix import Fix, Settings, options, roundest
from scopescore_plugins.localization.mistakes.glance import LEAST_PROBES, NEGLIGIBLE_NM, plainly_right
from scopescore_plugins.localization.mistakes.numbering import better_frame_shift, early_end
from scopescore_plugins.localization.mistakes.placement import Placement, best_placement, spread
from scopescore_plugins.localization.mistakes.sample import Sample

_LEAST_OFFSET_NM = 15.0
_UNMISTAKABLE_RATIO = 20
"""Spreads this far apart are reported even if no scale makes the tables fit."""


class Diagnosis:
    def __init__(self, truth: Points, result: Points) -> None:
        self._truth, self._result, self._fix = truth, result, Fix()
        self._framed = truth.frame is not None and result.frame is not None
        self._in_nm = result.unit == "nm"
        self._findings: dict[str, str] = {}
        """About positions, by the name of the event."""
        self._together = int(truth.frames[0] - result.frames[0]) if self._framed else 0
        """The shift with which both begin at the same frame."""
        pair = excerpt(truth, result, None, self._framed)
        if plainly_right(pair, self._in_nm, abs(self._together) <= MOST_LAG):
            return
        self._disjoint = self._framed and not share_a_frame(truth.frames, result.frames)
        if self._disjoint:
            self._fix.frame_shift = self._together

        sample = self._renumbered(self._sample(True) if self._disjoint else Sample(pair))
        if self._check_positions(sample):
            sample = self._renumbered(self._sample(self._framed))
        if truth.dimensions == 3 and sample.usable:
            self._check_depth(sample)

    def warn(self) -> None:
        truth, result, shift = self._truth, self._result, self._fix.frame_shift
        if shift:
            finding = f"far more points pair when the result's frames are moved by {shift:+}"
            if self._disjoint:
                finding = f"no frame is on both sides: {self._ranges()}"
        elif self._from_0_and_from_1():
            shift, finding = self._together, f"one side seems to count frames from 0: {self._ranges()}"
        if shift:
            _warn("frames_shifted", finding, {"result": {"frame_shift": shift + shift_so_far(truth, result)}})
        if self._framed and (message := early_end(truth, result, shift)):
            log.warning("frames_end_early", message=message)
        for event, finding in self._findings.items():
            _warn(event, finding, self._fix.position_settings(truth, result))

    def _from_0_and_from_1(self) -> bool:
        """Where the points are too few to show a shift, the frame numbers themselves may."""
        wanted, found = self._truth.frames, self._result.frames
        return (
            self._framed
            and len(self._result) < 2 * LEAST_PROBES
            and {wanted[0], found[0]} == {0, 1}
            and np.array_equal(wanted, found + self._together)
        )

    def _ranges(self) -> str:
        wanted, found = self._truth.frames, self._result.frames
        return f"the truth has frames {wanted[0]} to {wanted[-1]} and the result {found[0]} to {found[-1]}"

    def _sample(self, framed: bool, wide: bool = False) -> Sample:
        return Sample(excerpt(self._truth, self._result, self._fix, framed, wide))

    def _renumbered(self, sample: Sample) -> Sample:
        shift = self._fix.frame_shift
        if self._framed:
            self._fix.frame_shift = better_frame_shift(self._truth, self._result, self._fix, sample)
        return sample if shift == self._fix.frame_shift else self._sample(self._framed)

    def _check_positions(self, sample: Sample, framed: bool = True) -> bool:
        """Whether something was found. Where frames show no fit, they may be at fault too, and are pooled."""
        framed &= self._framed
        fits = sample.usable and sample.fits(sample.probes, sample.as_given[0])
        offset = sample.usable and self._is_offset(sample)
        if fits and not offset:
            return False
        wide = self._sample(framed, wide=True) if sample.is_patch else sample
        if wide.usable and self._adopt(wide, best_placement(wide, True, offset)):
            return True
        if offset and sample.is_patch and self._adopt(sample, best_placement(sample, False, offset)):
            return True
        if fits:
            return False
        if not framed:
            return self._check_spread(wide)
        return self._check_positions(self._sample(False), False) or self._check_begun_together()

    def _check_begun_together(self) -> bool:
        """In dense data wrong frames and wrong positions hide each other, and pooling shows neither."""
        if (earlier := self._fix.frame_shift) == self._together:
            return False
        self._fix.frame_shift = self._together
        sample = self._sample(True, wide=True)
        if sample.usable and self._adopt(sample, best_placement(sample, True, False)):
            return True
        self._fix.frame_shift = earlier
        return False

    def _is_offset(self, sample: Sample) -> bool:
        """Whether the median error is more than chance, and than what a fitter's bias explains."""
        distances, rows = sample.as_given
        close = distances <= 2.5 * (typical := median(distances))
        errors = sample.probes[close, :2] - sample.truth[rows[close], :2]
        centre = median(errors, 0)
        standard_error = 1.86 * median(np.abs(errors - centre), 0) / math.sqrt(len(errors))
        least = NEGLIGIBLE_NM if self._in_nm else typical / 2
        return bool((np.abs(centre) > np.maximum(4 * standard_error, least)).any())

    def _adopt(self, sample: Sample, placement: Placement | None) -> bool:
        """Make the placement part of the fix, if it is convincing."""
        # A few points can be made to fit anything, given a free scale.
        if not placement or (placement.factor != 1 and len(sample.probes) < 2 * LEAST_PROBES):
            return False
        before, after = sample.as_given[0], sample.nearest(placement.positions)[0]
        turned, scaled = placement.swap or (placement.signs < 0).any(), placement.factor != 1
        # Where one side covers only a part of the field, a move can gain in the median but not for the best.
        # Shrinking the result shrinks its distances too, which is no gain either.
        best_before, best_after = (np.sort(distances)[len(before) // 10] for distances in (before, after))
        gains = (
            median(after) < median(before) / 2 and best_after < 0.9 * min(placement.factor, 1) * best_before
        )
        if self._in_nm and not (turned or scaled):
            gains = gains or (
                best_after < 1.1 * best_before and self._is_offset(sample) and _fall(before, after)
            )
            gains &= np.abs(placement.shift).max() > _LEAST_OFFSET_NM
        if not gains:
            return False
        if not sample.fits(placement.positions, after):
            return False
        if placement.factor < 2 / 3 and not _keeps_origin(sample, placement.factor):
            return False
        fix = self._fix
        fix.swap, fix.scale[:2], fix.shift[:2] = placement.swap, placement.signs, placement.shift
        evidence = f"the median distance to the truth falls from {median(before):.3g} to {median(after):.3g}"
        if median(after) >= median(before):
            evidence = "that brings the closer estimates nearer to the truth"
        if scaled:
            self._rescale(sample, placement.factor)
        if turned:
            mirrored = " and ".join(
                axis for axis, sign in zip("xy", placement.signs, strict=True) if sign < 0
            )
            changes = ["x and y swapped"] * placement.swap + [f"{mirrored} mirrored"] * bool(mirrored)
            self._findings["axes_differ"] = f"the result seems to have {', then '.join(changes)}: {evidence}"
        elif not scaled:
            x, y = 0 - placement.shift
            self._findings["result_offset"] = (
                f"the result seems to be off by {x:.4g} in x and {y:.4g} in y, as another pixel origin, "
                f"a crop or drift would make it: {evidence}"
            )
        return True

    def _check_spread(self, sample: Sample) -> bool:
        if not sample.usable or not all(spreads := list(map(spread, sample.outlines))):
            return False
        factor = spreads[0] / spreads[1]
        if not _UNMISTAKABLE_RATIO < max(factor, 1 / factor) < 1e9 or not _keeps_origin(sample, factor):
            return False
        distances, rows = sample.as_given
        if len(np.unique(rows[distances < min(spreads) / 4])) >= 4:
            return False  # The smaller side is a part of the other.
        micrometres = (unit for unit in (1e3, 1e-3) if 0.8 < unit / factor < 1.25)
        self._rescale(sample, next(micrometres, roundest(factor, 0.02)), ", going by the spreads alone")
        return True

    def _rescale(self, sample: Sample, factor: float, remark: str = "") -> None:
        """The smaller side is the one in pixels or micrometres. For a slight difference, trust the truth."""
        fix, side, axes = self._fix, "truth" if factor < 1 / 3 else "result", 2
        if sample.truth.shape[1] == 3 and not 0.1 < factor < 10:
            wanted, found = (np.ptp(np.quantile(z[:, 2], [0.1, 0.9])) for z in sample.outlines)
            axes = 3 if wanted / 3 < found * factor < wanted * 3 else 2
        if side == "truth":
            fix.truth_scale[:axes] = 1 / factor
            fix.shift /= factor
        else:
            fix.scale[:axes] *= factor
        size = f"{max(factor, 1 / factor):.4g} times too {'large' if 1 / 3 <= factor < 1 else 'small'}"
        self._findings["scale_differs"] = (
            f"the {side} seems to be {size}{remark}; check its unit and its pixel size"
        )

    def _check_depth(self, sample: Sample) -> None:
        if error := depth_error(sample):
            slope, factor, self._fix.shift[2] = error
            self._fix.scale[2] *= factor
            how = "mirrored" if factor < 0 else "on another scale"
            self._findings["z_differs"] = (
                f"the result's z seems {how}: its slope on the truth's is {slope:.3g}"
            )


def _fall(before: Floats, after: Floats) -> bool:
    """Whether the distances fall by more than chance, as a ratio, in which false positives weigh little."""
    gain = (before - after) / (before + after + 1e-300)
    return bool(len(gain) >= 2 * LEAST_PROBES and gain.mean() > 2 * gain.std() / math.sqrt(len(gain)))


def _keeps_origin(sample: Sample, factor: float) -> bool:
    """Another unit moves the centre as it does the spread, which a poor fit or a crop does not."""
    wanted, found = (np.hypot(*median(side[:, :2], 0)) for side in sample.outlines)
    return bool(abs(found * factor - wanted) <= spread(sample.outlines[0]) + wanted / 4)


def _warn(event: str, finding: str, settings: Settings) -> None:
    text = options(settings)
    log.warning(event, message=f"{finding}. If so, mend it with: {text}", settings=settings, options=text)
