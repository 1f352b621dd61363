#!/usr/bin/env bash
# Installs planexec into a virtualenv of its own, on the Python that $PYTHON names.
set -euo pipefail
venv=$1

# Where the tool cache is not at its usual path, as on a self-hosted runner, this Python cannot find its own library.
if ! "$PYTHON" -I -c '' 2>/dev/null; then
  export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  echo "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" >>"$GITHUB_ENV"
fi
"$PYTHON" -I -m venv "$venv"
"$venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
