"""`init` in a checkout. tests/system/deploy has it from a wheel and from git, and deploys what it writes."""

import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from processcube_mcp.cli import app
from processcube_mcp_local.project import files

ROOT = Path(__file__).resolve().parents[3]


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False)


def pinned(project):
    (requirement,) = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return requirement.removeprefix("processcube-mcp @ ")


def test_a_project_gets_this_repositorys_stack_and_pins_where_it_came_from(tmp_path):
    result = init(tmp_path / "new")

    assert result.exit_code == 0
    assert pinned(tmp_path / "new") == ROOT.as_uri()
    assert "Only this machine has that path" in result.output
    for name in ("template.yaml", "layers/core/Makefile", "functions/endpoint/app.py"):
        assert (tmp_path / "new" / name).read_bytes() == (ROOT / name).read_bytes()


def test_the_advised_stack_name_is_one_that_the_shipped_policies_allow(tmp_path):
    hint = init(tmp_path).output

    for text in (
        hint,
        (tmp_path / "README.md").read_text("utf-8"),
        (ROOT / "docs/deploying.md").read_text("utf-8"),
    ):
        assert "sam deploy --guided --stack-name processcube-mcp" in text
    assert ":stack/processcube-mcp*" in (tmp_path / "infra/aws/deployer-policy.json").read_text("utf-8")


def test_the_wheel_carries_every_file_of_the_stack():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    carried = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]

    assert carried == {name: f"processcube_mcp_local/project/stack/{name}" for name in files.STACK_FILES}


def test_another_source_can_be_pinned_by_url_or_by_path(tmp_path):
    url = "git+https://git.example.com/processcube-mcp@v1"
    wheel = tmp_path / "my wheels.whl"
    wheel.touch()

    assert "Only this machine" not in init(tmp_path / "a", "--source", f" {url} ").output
    init(tmp_path / "b", "--source", wheel)

    assert (pinned(tmp_path / "a"), pinned(tmp_path / "b")) == (url, wheel.as_uri())


def test_nothing_is_written_over_a_file_that_is_there(tmp_path):
    (tmp_path / "template.yaml").write_text("mine")

    result = init(tmp_path)

    assert result.exit_code == 1
    assert "already holds template.yaml" in result.output
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"template.yaml": "mine"}


def test_an_upgrade_replaces_the_stack_files_and_leaves_the_deployers(tmp_path):
    init(tmp_path)
    for name in ("template.yaml", "functions/endpoint/tools.py", "functions/endpoint/settings.env"):
        (tmp_path / name).write_text("earlier")
    (tmp_path / "functions/sign_on/app.py").unlink()

    result = init(tmp_path, "--upgrade")

    assert (result.exit_code, "template.yaml.old" in result.output) == (0, True)
    for name in files.STACK_FILES:
        assert (tmp_path / name).read_bytes() == (ROOT / name).read_bytes()
    earlier = {path.name for path in tmp_path.rglob("*") if path.is_file() and path.read_text() == "earlier"}
    assert earlier == {"template.yaml.old", "tools.py", "settings.env"}
    assert "up to date" in init(tmp_path, "--upgrade").output


def test_a_second_upgrade_keeps_the_edits_that_the_first_set_aside(tmp_path):
    init(tmp_path)
    for name, text in {"template.yaml.old": "my edits", "template.yaml": "earlier"}.items():
        (tmp_path / name).write_text(text)

    result = init(tmp_path, "--upgrade")

    assert (result.exit_code, "template.yaml.old" in result.output) == (1, True)
    assert [path.read_text() for path in sorted(tmp_path.glob("template.yaml*"))] == ["earlier", "my edits"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new", "--upgrade"], "no project to upgrade"),
        (["file"], "cannot be written: "),
        (["new", "--source", "typo.whl"], "neither a file nor a URL"),
    ],
)
def test_a_bad_argument_is_named(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()

    result = init(*arguments)

    assert (result.exit_code, cause in result.output) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
