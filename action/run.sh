#!/usr/bin/env bash
# The action's one step. Its inputs arrive as INPUT_* variables, so that none is ever read as shell.
set -uo pipefail
bin=$1

flags=(--json)
for key in PRESET PLAN EXEC BUDGET; do
  name=INPUT_$key
  [[ -z ${!name:-} ]] || flags+=("--$(tr '[:upper:]' '[:lower:]' <<<"$key")=${!name}")
done
while IFS= read -r line; do
  [[ -z $line ]] || flags+=("--verify=$line")
done <<<"${INPUT_VERIFY:-}"
[[ ${INPUT_TRUST:-} != true ]] || flags+=(--trust)

case ${INPUT_COMMAND:-} in
  plan) words=(plan "${flags[@]}" ${INPUT_PLAN_FILE:+"--output=$INPUT_PLAN_FILE"} -- "${INPUT_TASK:-}") ;;
  run) words=(run "${flags[@]}" --yes -- "${INPUT_TASK:-}") ;;
  handoff) words=(handoff "${flags[@]}" -- "${INPUT_PLAN_FILE:-}") ;;
  *) echo "::error::command must be plan, handoff or run" && exit 2 ;;
esac

# The log holds a model's words, which must not be taken for workflow commands.
pause=$("$bin/python" -I -c 'import secrets; print(secrets.token_hex(16))')
echo "::stop-commands::$pause"
result=$("$bin/planexec" "${words[@]}" </dev/null)
code=$?
echo "::$pause::"

field() {
  "$bin/python" -I -c 'import json, sys
value = json.load(sys.stdin)[sys.argv[1]]
print(*str("" if value is None else value).splitlines())' "$1" <<<"$result"
}
for key in status plan usd; do
  echo "$key=$(field $key)"
done >>"$GITHUB_OUTPUT"

run=$(field run)
{
  echo "### planexec: $(field status)"
  echo
  # Indented, it is a code block that no text inside can close.
  if [[ -n $run ]]; then "$bin/planexec" show --full "$run"; else field error; fi | sed 's/^/    /'
} >>"$GITHUB_STEP_SUMMARY"
exit "$code"
