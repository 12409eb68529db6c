import pytest

from tests.stacks.scenes import MODES, record


@pytest.fixture(scope="session")
def bundles(run_guest):
    return record(run_guest)


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def scenes(bundles, mode):
    return bundles / f"{mode}.fpt"


@pytest.fixture
def pipeline(bundles):
    return bundles / "pipeline.fpt"
