import numpy as np
import pytest

from scopescore import Points
from scopescore_plugins.growing import Table


def test_later_values_are_never_cut_to_the_type_of_the_first():
    table = Table()
    for name, size in (("a", 1), ("b", 2), ("longer", 2.5)):
        table.extend(name=np.array([name]), size=np.array([size]))
    np.testing.assert_equal(table.view(), {"name": ["a", "b", "longer"], "size": [1, 2, 2.5]})


def test_columns_cannot_fall_out_of_step():
    table = Table()
    table.extend(x=np.zeros(1), z=np.zeros(1))
    with pytest.raises(ValueError, match="cannot take x"):
        table.extend(x=np.zeros(1))


def test_an_empty_frame_may_follow_a_first_one_that_came_read_only(api):
    with api.live(None, "particles", {"particles": {"gate": 5}}) as session:
        for frame, count in enumerate([3, 0, 2]):
            points = Points(np.eye(3, 2)[:count] * 100, [frame] * count, range(count), empty_frames=[frame])
            session.add(points, points)
    values = session.scores["particles"].values
    assert (values["tp"], values["fp"], values["fn"]) == (5, 0, 2)
