import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def outside_data():
    """Scans and benchmark cases, which are not part of the project."""
    folder = Path(os.environ.get("HYPERFLOW_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("no scans or cases here: set HYPERFLOW_DATA to their folder")
    return folder
