"""`init`: start a deployer's own project."""

import shlex
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from processcube_mcp.cli.failures import reported
from processcube_mcp.errors import ConfigurationError

Source = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The wheel or git+ URL to pin. Default: where this copy came from."),
]


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")],
    source: Source = None,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Bring the template and the other stack files in DIR up to date."),
    ] = False,
) -> None:
    """Write a project of your own: the template, the functions, and a tool with its test."""
    from processcube_mcp_local.project.files import installed_from, project_files

    with reported():
        if upgrade:
            _upgrade(directory, source)
            return
        url = _url(source.strip()) if source else installed_from()
        files = project_files(url)
        if taken := [str(name) for name in files if (directory / name).exists()]:
            raise ConfigurationError(f"{directory} already holds {', '.join(taken)}. Nothing was written.")
        _write(directory, files)
    typer.echo(
        f"Wrote {directory}, which pins processcube-mcp to {url}\n\n"
        f"  cd {shlex.quote(str(directory))}\n  uv run pytest\n"
        "  sam build && sam deploy --guided --stack-name processcube-mcp\n"
        "  uv run processcube-mcp refresh && uv run processcube-mcp doctor"
    )
    if urlsplit(url).scheme.endswith("file"):
        typer.echo(
            "\nOnly this machine has that path. Before you share the project, pin a URL in pyproject.toml."
        )


def _url(source: str) -> str:
    if Path(source).exists():
        return Path(source).resolve().as_uri()
    if "://" not in source:
        raise ConfigurationError(f"--source {source} is neither a file nor a URL such as git+https://...")
    return source


def _upgrade(directory: Path, source: str | None) -> None:
    from processcube_mcp_local.project.files import stack_files

    if source:
        raise ConfigurationError("--upgrade takes this copy's files. Pin another release in pyproject.toml.")
    if not (directory / "template.yaml").is_file():
        raise ConfigurationError(f"{directory} has no template.yaml, so there is no project to upgrade.")
    files = stack_files()
    before = {
        name: (directory / name).read_text(encoding="utf-8", errors="replace")
        for name in files
        if (directory / name).is_file()
    }
    changed = {name: text for name, text in files.items() if before.get(name) != text}
    # The deployer may have edited these, so the old text stays at hand.
    copies = {Path(f"{name}.old"): before[name] for name in changed if name in before}
    if taken := [str(name) for name in copies if (directory / name).exists()]:
        raise ConfigurationError(
            f"An earlier upgrade left {', '.join(taken)}, which may hold edits of your own. "
            "Carry them over and delete that first. Nothing was written."
        )
    _write(directory, copies | changed)
    typer.echo(f"Wrote {', '.join(map(str, changed))}." if changed else "The stack files are up to date.")
    if copies:
        typer.echo(
            f"Edits of your own are not carried over. Compare and delete {', '.join(map(str, copies))}."
        )


def _write(directory: Path, files: dict[Path, str]) -> None:
    try:
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise ConfigurationError(f"{error.filename} cannot be written: {error.strerror}.") from None
