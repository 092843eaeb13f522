#!/bin/sh
# Builds, in the current directory, the repository as it stood once the commands of stored/ had run.
# Fixed dates fix its object ids.
set -e
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
git init -q -b trunk work
cd work
git config user.name Fixture
git config user.email fixture@example.invalid
echo a >a.txt
git add a.txt
git commit -qm first
