"""The seven layers of a workspace's memory.

`store.Memories` is the way in: a draft passes the `gate`, and the `writer` puts it among the `rows`. `recall` chooses
the entries that a prompt gets.
"""
