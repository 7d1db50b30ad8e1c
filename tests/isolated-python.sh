#!/usr/bin/env bash
# The tests' Python, in namespaces of its own.
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
isolated python "$@"
