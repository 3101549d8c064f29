"""The history witness: is this fix in this release?"""
