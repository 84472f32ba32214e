#!/bin/sh
# Usage: sh backup.sh FOLDER
# Copies each NAME.txt in FOLDER to NAME.txt.bak.
set -e
for file in "$1"/*.txt; do
    cp "$file" "$file.bak"
done
