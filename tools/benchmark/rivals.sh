#!/bin/sh
# The ordinary ways to bump a series. Usage: rivals.sh WAY REPO OLD NEW, from a copy of the series.
# Each leaves the patches that it kept in out/, and their old names in kept. One that conflicts is
# skipped, where a person would stop to resolve it.
set -eu
way=$1 repo=$2 old=$3 new=$4 here=$PWD
mkdir out
: >kept

not_landed() {
    while read -r name commit; do
        git -C "$repo" merge-base --is-ancestor "$commit" "$new" || echo "$name"
    done <upstream.map
}

round_trip() {
    for file in "$here"/out/*; do patch -d tree -p1 -s -f --fuzz=0 --no-backup-if-mismatch <"$file"; done
    printf '%s\n' "$here"/out/* | sort -r | while read -r file; do
        patch -d tree -p1 -R -s -f --fuzz=0 --no-backup-if-mismatch <"$file"
    done
    git -C tree diff --quiet
}

export_commits() {
    git -C tree format-patch -q -o "$here/out" "$new"
    git -C tree reset -q --hard "$new"
}

case $way in
recipe)
    not_landed >kept
    git -C "$repo" worktree add -q --detach "$here/tree" "$new"
    sed "s|^|$here/patches/|" kept | xargs git -C tree am -q -3 ||
        until git -C tree am -q --skip; do :; done
    export_commits
    ;;
rebase)
    not_landed >kept
    git -C "$repo" worktree add -q --detach "$here/tree" "$old"
    sed "s|^|$here/patches/|" series | xargs git -C tree am -q
    # Keep the lines of the rebase's to-do list whose patches have not landed.
    grep -nxFf kept series | sed 's/:.*/p/' >keep.sed
    GIT_SEQUENCE_EDITOR="sed -i -n -f $here/keep.sed" git -C tree rebase -q -i --onto "$new" "$old" ||
        until git -C tree rebase --skip; do :; done
    export_commits
    ;;
quilt)
    not_landed >kept
    git -C "$repo" worktree add -q --detach "$here/tree" "$new"
    while read -r name; do cp "patches/$name" out/; done <kept
    cp kept quilt-series
    export QUILT_PATCHES="$here/out" QUILT_SERIES="$here/quilt-series" QUILT_PC="$here/pc"
    (
        cd tree
        while name=$(quilt --quiltrc - next); do
            if quilt --quiltrc - push -q; then
                quilt --quiltrc - refresh -p ab --no-index --no-timestamps
            else
                quilt --quiltrc - delete -r "$name"
            fi
        done
        quilt --quiltrc - pop -a -q
    )
    ;;
esac
round_trip
git -C "$repo" worktree remove --force "$here/tree"
