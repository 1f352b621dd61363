"""Makes a copy of all of a working tree, which can stand in for it.

It is filled in two halves, since evidence takes them at different times: the output, which is all that git ignores bar
installed packages, and the rest.

Where it cannot be mounted at the tree's own path, commands are pointed at it. That misses much, such as a path inside
a script, so whoever relies on a copy tests that checks see it.
"""

import math
import os
import re
import shlex
import shutil
from pathlib import Path

from planexec.files import replace_bytes
from planexec.paths import CACHES, VIRTUALENV_MARK, Kind, ignored_roots, kind_of
from planexec.project import Project, own_records_in
from planexec.store.git import Git
from planexec.workspace import python_startup, repository
from planexec.workspace.copying import Copier
from planexec.workspace.repository import common_dir, git_without_hooks

MOST_OUTPUT_BYTES = 2_000_000_000
INCLUDE_FILE = ".worktreeinclude"

# These say where the user, the shell and their settings are, even if that is inside the project.
_PERSONAL_VARIABLE = re.compile(r"HOME|PWD|OLDPWD|SHELL|TMPDIR|_|(XDG|GIT|SSH|CLAUDE|ANTHROPIC|PLANEXEC)_.*")
_FILES_THAT_NAME_THE_TREE = ("*.pth", "*.egg-link", "_*editable*.py", "*.dist-info/direct_url.json")
_LARGEST_SCRIPT = 1_000_000
_PYTHON_SHEBANG = re.compile(r"\A#!(?P<python>/.*/(?:python|pypy)[\w.]*)(?P<options> -.*)?$", re.MULTILINE)
# In `activate`, and in the first lines of a script whose interpreter has a long path.
_UNQUOTED_PATH = re.compile(r"""(?<=VIRTUAL_ENV=)/.*|(?<='''exec' )/.*?(?= "\$0")""")


def copy_output(source: Project, git: Git, target: Path, *, changed_before: float = math.inf) -> list[str]:
    """Copy the output, the smallest first. Return what did not fit, bar what tools rebuild."""
    root = source.root
    copier = Copier(root, target, skipped=own_records_in(root), changed_before=changed_before)
    output = {path: kind for path, kind in ignored_paths(root, git).items() if kind is not Kind.PACKAGES}
    # Python trusts its cache by the second and the size.
    sizes = {path: _size_of(f"{root}/{path}") for path in output if os.path.basename(path) not in CACHES}
    left_out = []
    total = 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if total > MOST_OUTPUT_BYTES:
            left_out.append(path)
        elif output[path] is Kind.SECRET:
            copier.copy_content(path)  # it is often a link to a file that several trees share
        else:
            copier.copy(path)

    if left_out and (root / INCLUDE_FILE).is_file():
        for path in git.paths("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"):
            copier.copy(path.removesuffix("/"))
    return [path for path in sorted(left_out) if output[path] is Kind.OTHER and not os.path.lexists(target / path)]


def copy_the_rest(source: Project, git: Git, target: Path) -> None:
    """Copy the files that git does not ignore, the installed packages and the submodules' history, but not `.git`."""
    root = source.root
    ignored = ignored_paths(root, git)
    inner_repositories = repository.initialised_submodules(root) if source.is_git else []
    git_folders = {".git", *(f"{submodule}/.git" for submodule in inner_repositories)}
    Copier(root, target, skipped={*ignored, *git_folders, *own_records_in(root)}).copy_everything()
    for path, kind in ignored.items():
        if kind is Kind.PACKAGES:
            Copier(root, target).copy_content(path)  # through a link, an install would reach the user's own
    for submodule in inner_repositories:
        repository.copy_submodule_history(root / submodule, target / submodule)


def ignored_paths(root: Path, git: Git) -> dict[str, Kind]:
    """Return the outermost files and folders that git ignores."""
    entries = git.status("--ignored=matching", "--ignore-submodules=all").ignored
    return {path: kind_of(root, path) for path in ignored_roots(entries)}


def _size_of(place: str) -> int:
    """Return the bytes in a file or a folder, or any number past the limit."""
    try:
        if os.path.islink(place) or not os.path.isdir(place):
            return os.lstat(place).st_size
        total = 0
        for name in os.listdir(place):
            total += _size_of(f"{place}/{name}")
            if total > MOST_OUTPUT_BYTES:
                break
    except OSError:
        return 0
    return total


def installed_packages(root: Path, git: Git) -> list[str]:
    return sorted(path for path, kind in ignored_paths(root, git).items() if kind is Kind.PACKAGES)


def redirect_command(command: str, original: Path, copy: Path) -> str:
    """Replace the original's path wherever a shell command spells it out."""

    def replacement(found: re.Match[str]) -> str:
        before = command[: found.start()]
        is_quoted = before.count('"') % 2 or before.count("'") % 2
        return str(copy) if is_quoted else shlex.quote(str(copy))

    spellings = [str(original), str(original).replace(" ", "\\ ")]
    if Path.home() in original.parents:
        spellings += [f"{home}/{original.relative_to(Path.home())}" for home in ("~", "$HOME")]
    return _whole_path(*spellings).sub(replacement, command)


def redirect_environment(original: Path, copy: Path, scratch: Path) -> dict[str, str]:
    """Return the variables that name the original, and what makes an editable install import from the copy.

    `scratch` is a folder that lasts while the commands run.
    """
    pattern = _whole_path(str(original))
    variables = {}
    for name, value in os.environ.items():
        if pattern.search(value) and not _PERSONAL_VARIABLE.fullmatch(name):
            variables[name] = pattern.sub(lambda _: str(copy), value)

    replace_bytes(scratch / "roots", os.fsencode(f"{original}\0{copy}"))
    replace_bytes(scratch / "sitecustomize.py", Path(python_startup.__file__).read_bytes())
    users_path = (os.environ | variables).get("PYTHONPATH")
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), users_path]))
    return variables


def sparing_outside_builds(original: Path, copy: Path) -> dict[str, str]:
    """Return the variables that keep uv and Cargo from building the copy into the user's folders outside the tree."""

    def is_outside(name: str) -> bool:
        place = (copy / os.environ.get(name, "")).resolve()
        return not (place.is_relative_to(copy) or place.is_relative_to(original))

    variables = {}
    if is_outside("UV_PROJECT_ENVIRONMENT"):
        variables["UV_NO_SYNC"] = "1"
    # `uv run --active` would. Other projects keep the variable, since Poetry finds its packages by it.
    if is_outside("VIRTUAL_ENV") and (copy / "uv.lock").exists():
        variables["VIRTUAL_ENV"] = ""
    if is_outside("CARGO_TARGET_DIR"):
        variables["CARGO_TARGET_DIR"] = str(copy / "target")
    return variables


def repoint_packages(original: Path, copy: Path, installations: list[str]) -> None:
    """Make the copy's installed packages name the copy. Otherwise its `pip` would install into the user's own."""
    for path in installations:
        folder = copy / path
        files = list(folder.glob(".bin/*"))  # npm puts links here, but pnpm writes scripts
        if (folder / VIRTUALENV_MARK).exists():
            files = list(folder.glob("bin/*"))
            for pattern in _FILES_THAT_NAME_THE_TREE:
                files += folder.glob(f"lib/*/site-packages/{pattern}")
        # The user's own may be a link to a folder elsewhere.
        moves = {str((original / path).resolve()): str(folder), str(original): str(copy)}
        for file in files:
            _repoint_file(file, moves)


def _repoint_file(file: Path, moves: dict[str, str]) -> None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
        return
    text = os.fsdecode(file.read_bytes())
    moved = _whole_path(*moves).sub(lambda found: moves[found[0]], text)
    if moved != text and "\0" not in text:
        moved = _UNQUOTED_PATH.sub(lambda found: shlex.quote(found[0]), moved)
        replace_bytes(file, os.fsencode(_PYTHON_SHEBANG.sub(_long_shebang, moved)))


def _long_shebang(shebang: re.Match[str]) -> str:
    """Return first lines that work even if the interpreter's path is long or has a space."""
    # Python reads these lines as a string, and sh as a command.
    return f"#!/bin/sh\n'''exec' {shlex.quote(shebang['python'])}{shebang['options'] or ''} \"$0\" \"$@\"\n' '''"


def _whole_path(*spellings: str) -> re.Pattern[str]:
    """Match these paths, but not as the start of a longer name or the end of a longer path."""
    either = "|".join(map(re.escape, spellings))
    return re.compile(rf"(?:(?<![\w.~/-])|(?<=\s-\w)|(?<=file://))(?:{either})(?![\w.+-])")


def create_own_repository(source_root: Path, copy_root: Path) -> None:
    """Make a repository with the source's commits, tags and index. It borrows the objects, and has no remote."""
    source = Git(source_root)
    source_dir = common_dir(source_root)
    copy = git_without_hooks(copy_root)
    copy_dir = copy_root / ".git"

    object_format = source.text("rev-parse", "--show-object-format")
    copy.run("init", "--quiet", "--template=", f"--object-format={object_format}")
    (copy_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{source_dir / 'objects'}\n"))
    (copy_dir / "info").mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude"):
        if (source_dir / name).is_file():
            shutil.copyfile(source_dir / name, copy_dir / name)

    format_option = "--format=create %(refname) %(objectname)"
    references = source.run("for-each-ref", format_option, "refs/heads", "refs/tags", "refs/remotes")
    copy.run("update-ref", "--stdin", stdin=references)
    branch = source.ask("symbolic-ref", "--quiet", "HEAD")
    if branch:
        copy.run("symbolic-ref", "HEAD", branch)
    else:
        copy.run("update-ref", "--no-deref", "HEAD", source.text("rev-parse", "HEAD"))
    copy.run("update-index", "-z", "--index-info", stdin=source.run("ls-files", "-z", "--stage"))
