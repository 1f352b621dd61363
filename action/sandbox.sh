#!/usr/bin/env bash
# Makes bubblewrap work on a Linux runner. If it cannot, planexec runs without a sandbox and says so.
set -uo pipefail

if ! command -v bwrap >/dev/null; then
  { sudo -n apt-get update -qq && sudo -n apt-get install -y -qq bubblewrap; } ||
    echo "::warning::bubblewrap could not be installed"
fi

# Ubuntu keeps user namespaces from programs without an AppArmor profile. Only a throw-away machine is changed.
switch=kernel.apparmor_restrict_unprivileged_userns
if [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && $(sysctl -n "$switch" 2>/dev/null) == 1 ]]; then
  sudo -n sysctl -qw "$switch=0" || echo "::warning::user namespaces could not be allowed"
fi
