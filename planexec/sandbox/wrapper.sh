#!/bin/sh
# Claude Code hands this every command that it runs, as $1. `launchers.py` has written the files that it reads.
launchers=$_PLANEXEC_LAUNCHERS
users_prefix=$_PLANEXEC_USERS_PREFIX
line=$1
eval "${_PLANEXEC_RESTORE-}"  # under --patient, the relay is for Claude Code alone
unset _PLANEXEC_LAUNCHERS _PLANEXEC_USERS_PREFIX _PLANEXEC_RESTORE CLAUDE_CODE_SHELL_PREFIX

case $line in
  *"pwd -P >| "*) shell=${SHELL:-/bin/bash} ;;  # only the Bash tool's commands end by noting their folder
  *) shell= ;;
esac
if [ -n "$users_prefix" ]; then
  set -- /bin/sh -c "$users_prefix \"\$1\"" sh "$line"
else
  case $shell in  # a start-up file would export again the secrets that the launcher takes away
    *bash) set -- "$shell" --norc -c "$line" ;;
    *zsh) set -- "$shell" -f -c "$line" ;;
    *) set -- "${shell:-/bin/sh}" -c "$line" ;;
  esac
fi
# The user's hooks and MCP servers run as they would without planexec.
[ -n "$shell" ] || exec "$@"

true >"$launchers/called"
[ ! -p "$launchers/running" ] || exec 9<>"$launchers/running"  # what the command leaves running inherits this
[ -z "${_PLANEXEC_GROUPS-}" ] || true >"$_PLANEXEC_GROUPS/$(($(ps -o pgid= -p $$)))"  # for guard.py
launcher=$launchers/usual
for ticket in "$launchers"/planexec-ticket-*; do
  case $line in
    *": ${ticket##*/};"*) [ -f "$ticket" ] && launcher=$ticket ;;
  esac
done

cd -P . || exit
/bin/sh "$launcher" "$@" && exit
status=$?
[ -f "$launchers/after-failure" ] && /bin/sh "$launchers/after-failure"
exit $status
