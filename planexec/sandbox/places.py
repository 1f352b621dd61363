"""The places that confined commands may write besides the tree, and those that they may not read or write."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from planexec.config import claude_files
from planexec.config.credentials import without_passwords
from planexec.files import replace_bytes
from planexec.project import Project, claude_home
from planexec.results import Obstacle

_CACHES = (
    ".cache",
    "Library/Caches",
    ".npm",
    ".yarn/berry/cache",
    ".local/share/pnpm/store",
    "Library/pnpm/store",
    ".bun/install/cache",
    "go/pkg",
    ".cargo/registry",
    ".cargo/git",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/wrapper",
    ".m2/repository",
    ".nuget/packages",
    ".ccache",
)
_CACHE_VARIABLES = (
    "XDG_CACHE_HOME",
    "UV_CACHE_DIR",
    "PIP_CACHE_DIR",
    "npm_config_cache",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
    "GOCACHE",
    "GOMODCACHE",
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
)
# Tools fail if they cannot make these, and the home folder is read-only.
_ESSENTIAL_CACHES = {"XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm", "GOPATH": "go"}

_CREDENTIAL_STORES = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".terraform.d/credentials.tfrc.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/anthropic",
    ".cache/huggingface/token",
    ".local/share/keyrings",
    "Library/Keychains",
    ".claude.json",
    # These hold the sockets of container engines.
    ".docker",
    ".colima",
    ".lima",
    ".orbstack",
    ".rd",
)
_CLAUDES_STORES = (".credentials.json", ".claude.json", "settings.json", "backups")
_NPM_SETTINGS_VARIABLES = ("NPM_CONFIG_USERCONFIG", "npm_config_userconfig")
_STORE_VARIABLES = (
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "SSH_AUTH_SOCK",
    "KUBECONFIG",
    *_NPM_SETTINGS_VARIABLES,
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
_NPM_CREDENTIAL = re.compile(r"[^=]*(?:_auth|_authToken|password|\bkey|\botp)\s*=", re.IGNORECASE)


def caches(environment: Mapping[str, str]) -> list[Path]:
    """Return the folders in which tools may keep what they can fetch or build again."""
    home = Path.home()
    usual = [home / name for name in _CACHES]
    named = [Path(environment[name]) for name in _CACHE_VARIABLES if name in environment]
    if "GOPATH" in environment:
        named.append(Path(environment["GOPATH"], "pkg"))
    return [*usual, *named]


def substitute_caches(environment: Mapping[str, str], temporary: Path) -> dict[str, str]:
    """Return the variables that send a tool to the temporary folder, where its cache does not exist yet."""
    home = os.path.expanduser("~")
    variables = {}
    for name, usual in _ESSENTIAL_CACHES.items():
        if not os.path.exists(environment.get(name) or f"{home}/{usual}"):
            variables[name] = str(temporary / usual)
    return variables


def credential_stores(environment: Mapping[str, str]) -> list[Path]:
    """Return the places in which credentials may be."""
    home = Path.home()
    paths = [home / name for name in _CREDENTIAL_STORES]
    paths += [claude_home() / name for name in _CLAUDES_STORES]
    for name in _STORE_VARIABLES:
        paths.append(Path(environment.get(name, "").removeprefix("unix://")))
    return paths


def npm_settings_without_credentials(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return the variables that lead npm to a copy of its hidden settings, made in `folder`.

    With none, it would go to the public registry, and run the install scripts that the user has turned off.
    """
    chosen = [environment[name] for name in _NPM_SETTINGS_VARIABLES if environment.get(name)]
    original = Path(chosen[0]) if chosen else Path.home() / ".npmrc"
    copy = folder / "npmrc"
    if not original.is_file():
        return {}
    if not copy.exists():
        lines = claude_files.text_or_empty(original).splitlines(keepends=True)
        settings = [without_passwords(line) for line in lines if not _NPM_CREDENTIAL.match(line)]
        replace_bytes(copy, "".join(settings).encode())
    return dict.fromkeys(_NPM_SETTINGS_VARIABLES, str(copy))


def lfs_storage_in(temporary: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep Git LFS out of `.git`, where even `git status` would have it write."""
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    return {
        f"GIT_CONFIG_KEY_{count}": "lfs.storage",
        f"GIT_CONFIG_VALUE_{count}": str(temporary / "lfs"),
        "GIT_CONFIG_COUNT": str(count + 1),
    }


def existing(paths: Iterable[Path]) -> list[Path]:
    """Return the real path of each absolute path that exists."""
    # Every command asks about some sixty, most of them absent, and `access` says so without raising an error.
    return [path.resolve() for path in paths if os.access(path, os.F_OK) and path.is_absolute()]


def denied_to(tool: str, origin: Project, tree: Project) -> list[Path]:
    """Return what the settings of `origin` deny to `tool`, there and in `tree`, which may be a copy of it."""
    found: list[Path] = []
    for file, settings in claude_files.all_settings(origin).items():
        for rule in claude_files.rules(settings, "deny"):
            named = re.fullmatch(rf"{tool}\((.+)\)", rule.strip())
            if named:
                found += _matches(named[1], file, origin)
    in_copy = [tree.root / path.relative_to(origin.root) for path in found if path.is_relative_to(origin.root)]
    return existing([*found, *in_copy])


def _matches(pattern: str, settings_file: Path, project: Project) -> list[Path]:
    folder, relative = _anchor(pattern, settings_file, project)
    relative = relative.removesuffix("/**").removesuffix("/")
    if relative in ("", "**"):
        return [folder]
    if relative.startswith("**") and not folder.is_relative_to(project.root):
        folder = project.root  # a search of the whole disk or home would take minutes
    names = glob.glob(relative, root_dir=folder, recursive=True, include_hidden=True)
    return [folder / name for name in names]


def _anchor(pattern: str, settings_file: Path, project: Project) -> tuple[Path, str]:
    """Return the folder that a rule's pattern starts from, and the rest of the pattern."""
    if pattern.startswith("//"):
        return Path("/"), pattern[2:]
    if pattern.startswith("~/"):
        return Path.home(), pattern[2:]
    if pattern.startswith("/"):
        is_users = settings_file.parent == claude_home()
        return (settings_file.parent if is_users else settings_file.parent.parent), pattern[1:]
    if "/" in pattern.removesuffix("/"):
        return project.workdir, pattern.removeprefix("./")
    return project.workdir, f"**/{pattern}"  # as in .gitignore, a bare name matches at any depth


@lru_cache(maxsize=16)
def claude_config_paths(tree: Project) -> tuple[Path, ...]:
    """Return the places in a tree from which Claude Code takes commands to run, outside any sandbox."""
    mcp_files = [folder / ".mcp.json" for folder in tree.folders]
    return (*claude_files.project_folders(tree), *mcp_files)


def missing_claude_config(tree: Project) -> list[Path]:
    """Return those that do not exist. No mount can guard them without leaving a placeholder in the tree."""
    return [path for path in claude_config_paths(tree) if not os.path.lexists(path)]


def set_aside_claude_config(command: str, were_missing: Iterable[Path], tree: Project, folder: Path) -> list[Obstacle]:
    """Move into `folder` whatever a confined command has put in those places. It is kept, as it may be the user's."""
    obstacles = []
    for path in were_missing:
        if os.path.lexists(path):
            kept_in = tempfile.mkdtemp(prefix="set-aside-", dir=folder)
            shutil.move(path, Path(kept_in, path.name))
            obstacles.append(Obstacle(command, f"writing {tree.display(path)} (moved to {kept_in})", "allow"))
    return obstacles
