#!/bin/sh
# Builds, in the current directory, the repositories as they stood when state/ was stored.
set -e
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
git init -q --bare -b main origin.git
git init -q -b main work
cd work
echo a >a.txt
git add a.txt
git commit -qm first
git remote add origin ../origin.git
git push -q origin main
git push -q origin main:topic
