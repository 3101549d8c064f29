"""What has upstream done since, that the fork lacks? `find.audit_fixes` is the way in.

line      upstream's main line, or the release line that the pin is on
landing   the commit that brought a fix to a line: the fix itself, or a pick of it
touch     what one later commit does to a fix's own lines, or to those beside them
cosmetic  said of an edit of comments, layout, type annotations or names
"""
