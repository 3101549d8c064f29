"""Is this fix in this release? Told from git history alone; `find.find_fixes` is the way in.

A question passes through the folders in turn: refs/ finds the commits that it means, index/ reads
the history round them, content/ turns them into hunks, and decide/ looks for picks and reverts.
Commit messages only nominate candidates. File contents decide.

fix      one upstream commit that a patch is mapped to
carried  the lines that the patch itself changes, which may be only a part of the fix
target   the release's commit; a `tip` is any commit that a fix is looked for in
version  one file's contents at one commit
marker   a few lines that tell a hunk's new side from its old one, wherever in a file they are
telling  said of a line that is more than brackets or a bare keyword
cite     what a message does that names a fix by id, pull request, Change-Id or title
"""
