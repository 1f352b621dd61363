#!/bin/sh
# The SDK starts one executable; this puts planexec's guard between it and Claude Code.
eval "exec $_PLANEXEC_LAUNCH" '"$@"'
