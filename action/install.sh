#!/usr/bin/env bash
# Installs planexec into a virtualenv of its own, on the Python that $PYTHON names.
set -euo pipefail
venv=$1

"$PYTHON" -I -m venv "$venv"
"$venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
