"""Is the fix in the release: picked, reverted, moved, landed again?"""
