#!/usr/bin/env bash
# build.sh FOLDER [CMAKE-OPTION...]: builds everything there. The options apply to a new folder.
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build "$1"
