"""The places outside the working tree that confined commands may write, and those that they may not read."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from planexec.project import claude_home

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
_STORE_VARIABLES = (
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "SSH_AUTH_SOCK",
    "KUBECONFIG",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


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


def existing(paths: Iterable[Path]) -> list[Path]:
    """Return the real path of each absolute path that exists."""
    # Every command asks about some sixty, most of them absent, and `access` says so without raising an error.
    return [path.resolve() for path in paths if os.access(path, os.F_OK) and path.is_absolute()]
