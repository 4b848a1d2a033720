import json

import pytest

import runlane


@pytest.fixture
def read(tmp_path):
    """Load records as one file, or several files given by keyword."""

    def read(records=None, **files):
        paths = []
        for name, content in (files or {"log": records}).items():
            paths.append(tmp_path / f"{name}.jsonl")
            paths[-1].write_text("".join(json.dumps(record) + "\n" for record in content))
        return runlane.load(paths, quiet=True)

    return read
