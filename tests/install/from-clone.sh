#!/usr/bin/env bash
# Clones the last commit from a git URL, runs `make install` and `make package` there, deletes the
# clone, and uses what each delivered.
source "$(dirname "$0")/../../scripts/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
TARGET=demo scripts/build.sh build
git clone --quiet "file://$PWD" "$work/clone"
[[ ! -d $tools ]] || ln -s "$tools" "$work/clone/.tools" # or it would download them again

make -C "$work/clone" install PREFIX="$work/prefix"
make -C "$work/clone" package
grep -q '^CUSHION_CARD_CONTROL:.*=ON$' "$work/clone/build-package/CMakeCache.txt"
dpkg-deb --extract "$work"/clone/build-package/cushion_*.deb "$work/package"
rm -rf "$work/clone"

for prefix in "$work/prefix" "$work/package/usr"; do
    tests/install/main-job.sh "$prefix" build/programs
done
echo "Both installations work."
