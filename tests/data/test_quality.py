import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from amanet.data.quality import detect_artifacts


@given(st.lists(st.floats(min_value=0) | st.just(np.nan)), st.floats(0, 1), st.floats(2, 1e6))
def test_each_amplitude_outside_the_limits_is_exactly_one_kind_of_artifact(values, lower, upper):
    artifacts = detect_artifacts(np.array(values), lower=lower, upper=upper)
    assert np.sum(artifacts, axis=0).tolist() == [int(not lower < value <= upper) for value in values]
    assert artifacts.outlier.tolist() == [upper < value < np.inf for value in values]
