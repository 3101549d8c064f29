"""Which commits does a user mean: by id, by pull request, or by a patch's content?"""
