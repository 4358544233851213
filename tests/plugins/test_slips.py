"""A beginner's slips get a message that names them, and never a wrong number."""

from types import SimpleNamespace

import numpy as np
import pydantic
import pytest

import scopescore
from scopescore import Masks, Points, ScopescoreError
from scopescore.plugin import Inputs, Live, Pooling, Report, Simulator, Value, hookimpl
from scopescore.plugin.registry import Registry
from tests.plugins.faulty import metric


def offering(declared, hook="scopescore_metrics"):
    (registry := Registry.discover()).add(type("Plugin", (), {hook: hookimpl(lambda self: declared)})())
    return registry


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"values": {"n": Value("a count", better="high")}}, "better must be lower or higher for n"),
        ({"values": {"n": "a count"}}, "n must be declared as Value"),
        ({"parameters": pydantic.BaseModel}, "subclass of scopescore.plugin.Parameters"),
        ({"version": 2}, "version must be text"),
        ({"version": ""}, "version must be text"),
        ({"values": ["n"]}, "values must be a dict"),
        ({"tables": ["t"]}, "tables must be a dict"),
        ({"live": Live(pools=True)}, "live.pools must be a function"),
        ({"inputs": Inputs(lacks="frames")}, "inputs.lacks must be a function"),
        ({"inputs": Inputs(unsuited=True)}, "inputs.unsuited must be a function"),
        ({"inputs": Inputs(types=())}, "inputs.types must list"),
        ({"live": True}, "must be a Live"),
        ({"inputs": Inputs(types="points")}, "inputs.types must be a tuple"),
        ({"inputs": Inputs(default_for=("localization",))}, "some of localizations"),
        ({"inputs": Inputs(dimensions=2)}, "inputs.dimensions"),
        ({"pooling": Pooling(sums=("m",))}, "pooling.sums"),
        ({"pooling": Pooling(means=("n",))}, "pooling.means must be like"),
        ({"pooling": Pooling(means={"n": "n"})}, "the weights of n"),
    ],
)
def test_a_faulty_declaration_is_refused_when_it_loads(slip, words):
    with pytest.raises(ScopescoreError, match=f"mine: .*{words}"):
        offering([metric("mine", **slip)])


def test_what_is_no_declaration_is_named():
    with pytest.raises(ScopescoreError, match=r"'mine': a hook must give a Metric"):
        offering({"mine": metric("mine")})
    with pytest.raises(ScopescoreError, match="outputs must be a dict"):
        offering([Simulator(name="mine", summary="", generate=dict, outputs=["a"])], "scopescore_simulators")


def test_a_metric_that_needs_no_truth_never_sees_one_of_another_type():
    seen = metric("mine", add=lambda n, block: n + len(block.truth.coordinates), inputs=Inputs(truth=False))
    truth, result = Masks(np.ones((2, 2), int)), Points([[1, 1]])
    scores = scopescore.score(truth, result, ["mine", "segmentation"], registry=offering([seen]))
    assert (scores["mine"].values, scores["segmentation"].values["f"]) == ({"n": 0}, 1)


def test_a_pooling_from_a_function_is_checked_too():
    registry = offering([metric("mine", pooling=lambda parameters: Pooling(sums="n"))])
    with pytest.raises(ScopescoreError, match=r"pooling\.sums"):
        scopescore.compare([[0, 0]], [[[0, 0]]], "mine", registry=registry)


def test_a_name_that_no_option_could_address_is_refused():
    with pytest.raises(ScopescoreError, match="without a dot"):
        offering([metric("lab.mine")])


def test_a_hook_without_its_decorator_is_named():
    with pytest.raises(ScopescoreError, match="scopescore_read needs the decorator @hookimpl"):
        Registry().add(type("Plugin", (), {"scopescore_read": lambda self, location: None})())


def test_one_metric_may_be_returned_in_place_of_a_list():
    assert "mine" in offering(metric("mine")).metrics


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ({"n": 1}, "must return a Report"),
        (None, "must return a Report"),
        *((Report({"n": value}), "n must be one number") for value in (None, "1", np.ones(2))),
    ],
)
def test_a_faulty_report_is_named(report, words):
    scorer = SimpleNamespace(add=lambda block: None, report=lambda: report)
    with pytest.raises(ScopescoreError, match=words):
        scopescore.score([[0]], [[0]], "mine", registry=offering([metric("mine", scorer=lambda _: scorer)]))


@pytest.mark.parametrize("outputs", [{"truth": np.ones((3, 2))}, {"other": Points([[0, 0]])}])
def test_a_simulator_must_give_what_it_declares(outputs):
    simulator = Simulator(name="mine", summary="", generate=lambda *_: outputs, outputs={"truth": ""})
    with pytest.raises(ScopescoreError, match="must return Points or Images"):
        scopescore.simulate("mine", registry=offering([simulator], "scopescore_simulators"))


@pytest.mark.parametrize(
    "part",
    [
        lambda side: side.coordinates,
        lambda side: side.frame,
        lambda side: side.id,
        lambda side: side.attributes["photons"],
        lambda side: side[0],
    ],
    ids=["coordinates", "frame", "id", "photons", "pixels"],
)
def test_a_metric_that_writes_to_its_input_spoils_neither_the_others_nor_the_caller(part, request):
    def made():
        if "pixels" in request.node.name:
            return Masks(np.ones((2, 2), np.uint8))
        return Points([[1.0, 1.0]], [1], [1], attributes={"photons": [1.0]})

    writer = metric(
        "mine", add=lambda _, block: part(block.truth).fill(0), inputs=Inputs(types=("points", "masks"))
    )
    scores = scopescore.score(truth := made(), made(), ["mine", "segmentation"], registry=offering([writer]))
    assert "read-only" in scores["mine"].error.message
    assert scores["segmentation"].values["f"] == 1
    assert part(truth).all()
    assert part(truth).flags.writeable


@pytest.mark.parametrize(
    "part",
    [
        lambda masks: masks.frame,
        lambda masks: masks.frames,
        lambda masks: masks.lineage.end,
        lambda masks: masks.parts["outlines"][0],
    ],
    ids=["frame", "frames", "lineage", "outlines"],
)
def test_what_accompanies_the_pixels_is_read_only_too(part):
    def made(**more):
        return Masks(np.ones((1, 2, 2), np.uint8), "TYX", frame=[1], **more)

    truth = made(lineage=[[1, 1, 1, 0]], parts={"outlines": made()})
    writer = metric("mine", add=lambda _, block: part(block.truth).fill(0), inputs=Inputs(types=("masks",)))
    scores = scopescore.score(truth, made(), ["mine", "statistics"], registry=offering([writer]))
    assert "read-only" in scores["mine"].error.message
    assert part(truth).all()


@pytest.mark.parametrize(
    ("reader", "words"),
    [
        (lambda self, location: location.head.startswith("X"), "the reader of lab failed on .*TypeError"),
        (lambda self, location: np.ones((3, 2)), "gave ndarray .* must return Points"),
    ],
)
def test_a_faulty_reader_is_named(reader, words, tmp_path):
    (registry := Registry.discover()).add(type("Plugin", (), {"scopescore_read": hookimpl(reader)})(), "lab")
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with pytest.raises(ScopescoreError, match=words):
        scopescore.score(path, path, "rmsmd", registry=registry)


def test_a_misspelt_package_is_named():
    assert list(Registry.discover(["Scopescore", "nope"]).broken) == ["nope"]
