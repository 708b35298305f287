#!/usr/bin/env bash
# build.sh FOLDER [CMAKE-OPTION...]: builds TARGET there, by default everything. The options apply
# to a new folder.
source "$(dirname "$0")/common.sh"

configure "$@"
cmake --build "$1" --target "${TARGET:-all}"
