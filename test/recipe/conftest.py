import pytest

from projects import Project


@pytest.fixture
def project(served, tmp_path):
    return Project.make(tmp_path / "my project", served)


@pytest.fixture
def finished(project):
    project.run()
    return project
