import pytest

import fork_server
from projects import Project


@pytest.fixture(scope="session")
def served():
    with fork_server.serving() as environment:
        yield environment


@pytest.fixture
def project(served, tmp_path):
    return Project.make(tmp_path / "my project", served)


@pytest.fixture
def finished(project):
    project.run()
    return project
