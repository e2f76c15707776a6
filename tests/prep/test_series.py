import numpy as np
import pytest

import scansift
from tests.builders import phantom, write_nifti

TIME = np.arange(60)


def dip(depth, at=18):
    return 1 - depth * np.exp(-(((TIME - at) / 3) ** 2))


@pytest.mark.parametrize(
    ("course", "is_bolus"),
    [
        pytest.param(dip(0.3), True, id="DSC"),
        pytest.param(dip(0.1, at=40), True, id="a weak, late bolus"),
        pytest.param(1 + 0.4 / (1 + np.exp((12 - TIME) / 1.5)), True, id="DCE"),
        pytest.param(np.ones(60), False, id="rest"),
        pytest.param(1 + 0.02 * (TIME // 10 % 2), False, id="a task"),
        pytest.param(1 + 0.3 * np.exp(-2.0 * TIME), False, id="no steady state yet"),
        pytest.param(np.where(TIME == 20, 0.7, 1), False, id="a spike"),
        pytest.param(1 - 0.003 * TIME, False, id="drift"),
        pytest.param(np.where(TIME < 7, 1, 0.4), False, id="diffusion after seven of b=0"),
        pytest.param(np.where(TIME % 10, 0.4, 1), False, id="diffusion with b=0 between"),
        pytest.param(1 - 0.01 * (TIME % 2), False, id="spin labelling"),
    ],
)
def test_only_a_gradual_passage_of_agent_is_a_bolus(tmp_path, course, is_bolus):
    run = phantom((32, 32, 8, 60)) * course

    [row] = scansift.scan(write_nifti(tmp_path / "run.nii", run.astype(np.int16)), jobs=1)

    assert row.embedding.bolus is is_bolus
