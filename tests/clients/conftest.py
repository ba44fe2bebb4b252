import json
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from model import Model
from project import Project


def pytest_sessionstart() -> None:
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [link["ifname"] for link in links if link] != ["lo"]:
        pytest.exit("The clients run only where loopback is the whole network: use tests/clients/run.", 2)


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    project = Project(tmp_path.resolve())
    yield project
    project.close()


@pytest.fixture
def model(project: Project) -> Iterator[Model]:
    with Model(project.logs) as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        yield model
        model.shutdown()
