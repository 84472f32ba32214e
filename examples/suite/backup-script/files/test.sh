#!/bin/sh
set -e
folder=$(mktemp -d "${TMPDIR:-/tmp}/backup.XXXXXX")
trap 'rm -r "$folder"' EXIT
echo one >"$folder/plain.txt"
echo two >"$folder/my notes.txt"
echo three >"$folder/photo.png"

sh backup.sh "$folder"

cmp "$folder/plain.txt" "$folder/plain.txt.bak"
cmp "$folder/my notes.txt" "$folder/my notes.txt.bak"
test ! -e "$folder/photo.png.bak"
echo OK
