#!/usr/bin/env bash
# install.sh PREFIX: builds what is delivered, and installs it there, below DESTDIR if that is set.
source "$(dirname "$0")/common.sh"

prefix=${1/#\~/$HOME} # a shell leaves the ~ of PREFIX=~/dir to us
if [[ -z $prefix || $(realpath -m "$prefix") == *[\ :\;\$]* ]]; then
    say "PREFIX must be a folder whose path has no space, colon, semicolon or dollar sign," \
        "since LD_PRELOAD cannot carry those"
    exit 2
fi

scripts/setup.sh install
TARGET=installable scripts/build.sh build
umask 022
cmake --install build --prefix "$prefix"
# Under sudo it would be root's, and stop the user's next installation.
rm -f build/install_manifest.txt
# The loader finds libraries there only through its cache.
if [[ $prefix -ef /usr/local && -z ${DESTDIR:-} && $EUID == 0 ]]; then
    /sbin/ldconfig
fi
