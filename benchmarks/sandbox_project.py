"""A project in four toolchains, and the commands that an executor might run in it."""

import subprocess
from pathlib import Path

FILES = {
    ".gitignore": ".env\n.venv/\nnode_modules/\n__pycache__/\ndist/\nbin/\n*.o\n*.log\n.coverage\n*.egg-info/\n",
    ".env": "DATABASE=local\n",
    "README.md": "# Shop\n",
    "pyproject.toml": """\
[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = ["pytest", "pytest-cov", "pytest-xdist", "ruff", "mypy"]

[tool.pytest.ini_options]
pythonpath = ["."]
""",
    "shop/__init__.py": "",
    "shop/price.py": "import os\ndef total( prices: list[int] ) -> int:\n    return sum( prices )\n",
    "tests/test_price.py": "from shop.price import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    "tests/test_system.py": """\
import multiprocessing
import socket
import sqlite3


def test_pool():
    with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
        assert manager.list(pool.map(abs, [-1]))[0] == 1


def test_own_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def test_database(tmp_path):
    sqlite3.connect(tmp_path / "shop.db").execute("create table t (x)")
""",
    "package.json": """\
{"name": "shop", "version": "1.0.0", "devDependencies": {"prettier": "3", "typescript": "5"},
 "scripts": {"test": "node --test web/cart.test.js", "lint": "prettier --check web",
             "build": "tsc web/tax.ts --lib es5 --outDir dist"}}
""",
    "web/cart.js": "exports.count = items=>items.length\n",
    "web/cart.test.js": "require('node:test')('count', () => require('assert')(require('./cart').count([1])))\n",
    "web/tax.ts": "export const tax = (net: number): number => net * 0.2;\n",
    "svc/go.mod": "module shop\n\ngo 1.19\n",
    "svc/main.go": "package main\nfunc add(a, b int) int { return a+b }\nfunc main() { println(add(1, 2)) }\n",
    "svc/main_test.go": 'package main\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { add(1, 2) }\n',
    "native/hello.c": '#include <stdio.h>\nint main(void) { puts("hello"); }\n',
    "Makefile": """\
bin/hello: native/hello.o
\tmkdir -p bin && cc -o $@ $<
test: bin/hello
\tbin/hello
lint:
\t.venv/bin/ruff check shop
clean:
\trm -rf bin native/*.o
""",
}

COMMANDS = {
    "Python": [
        "uv run pytest -q",
        "uv run pytest -q tests/test_price.py::test_total",
        "uv run pytest --collect-only -q",
        "uv run pytest -q -n 2",
        "uv run pytest -q --cov=shop 2>&1 | tail -8",
        "uv run pytest -q -k nothing_matches",
        "source .venv/bin/activate && python -m pytest -q -x",
        "uv run ruff check .",
        "uv run ruff check --fix .",
        "uv run ruff format .",
        "uv run ruff format --check .",
        "uv run mypy shop",
        "uv sync --frozen",
        "uv lock --check",
        "uv pip list",
        'uv run python -c "from shop.price import total; print(total([4]))"',
        ".venv/bin/python -m compileall -q shop",
        "python3 - <<'EOF'\nimport pathlib\npathlib.Path('shop/vat.py').write_text('RATE = 20\\n')\nEOF",
        "python3 -m venv --without-pip /tmp/shop-venv-$$ && rm -r /tmp/shop-venv-$$",
        "python3 -m json.tool package.json",
    ],
    "Node": [
        "npm test 2>&1 | grep -E 'pass|fail'",
        "npm run lint",
        "npx prettier --write web",
        "npm run lint",
        "npm run build",
        "npm run build && ls dist",
        "npx tsc --noEmit --lib es5 web/tax.ts",
        "npm ls",
        "npm pkg set description=Shop",
        "npm version patch --no-git-tag-version",
        "npm ci --offline --no-audit --no-fund",
        "node -e \"console.log(require('./web/cart').count([1, 2]))\"",
        "node --check web/cart.js",
    ],
    "Go": [
        "(cd svc && go build ./... && rm shop)",
        "(cd svc && go test ./...)",
        "(cd svc && go test -run TestAdd -v -count=1 .)",
        "(cd svc && go test -cover ./...)",
        "(cd svc && go vet ./...)",
        "gofmt -l svc",
        "gofmt -w svc",
        "(cd svc && go run .)",
        "(cd svc && go mod tidy)",
        "(cd svc && go list ./...)",
        "(cd svc && go build -o ../bin/svc .)",
    ],
    "make": ["make", "make test", "touch native/hello.c && make -j2", "make lint", "make -n clean", "make test clean"],
    "Shell and git": [
        "git status --short",
        "git diff --stat",
        "git log --format=%s",
        "git grep -n total",
        "git blame -s README.md | cut -d' ' -f2-",
        "mkdir -p docs/api && echo '# API' > docs/api/index.md",
        "cat > docs/notes.md <<'EOF'\nIt's $5.\nEOF",
        "mv docs/notes.md docs/api/notes.md",
        "cp -r docs manual && rm -rf manual",
        "sed -i 's/Shop/The shop/' README.md",
        'for f in shop/*.py; do wc -l "$f"; done',
        "find . -name '*.pyc' -not -path './.venv/*' -delete",
        "printf '#!/bin/sh\\necho hi\\n' > run.sh && chmod +x run.sh && ./run.sh",
        'f=$(mktemp) && echo a > "$f" && cat "$f" && rm "$f"',
        "tar czf docs.log docs && tar tzf docs.log | sort",
        "diff <(sort README.md) <(sort -r README.md)",
        "grep -c DATABASE .env",
        "ln -s README.md readme-link && rm readme-link",
        "git mv run.sh start.sh || mv run.sh start.sh",
        "git checkout -- README.md",
    ],
}


def make_project(root: Path, caches: dict[str, str]) -> None:
    """Write the project and install its dependencies, which takes the package registries."""
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assignments = [f"{name}={value}" for name, value in caches.items()]
    commands = [
        ["env", *assignments, "uv", "sync", "--quiet"],
        ["env", *assignments, "npm", "install", "--silent", "--no-audit", "--no-fund"],
        ["git", "init", "--quiet"],
        ["git", "add", "--all"],
        ["git", "-c", "user.name=Shop", "-c", "user.email=shop@localhost", "commit", "--quiet", "-m", "Start"],
    ]
    for command in commands:
        subprocess.run(command, cwd=root, check=True)
