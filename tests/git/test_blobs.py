"""Reading blobs in a batch, and keeping the latest."""

from fork.git.blobs import BlobCache, read_batch
from fork.git.runner import Sandbox


def test_a_batch_gives_each_blob_that_is_there():
    sandbox, contents = Sandbox(), [b"", b"two\nlines\n", b"\0" * 200_000]
    oids = [
        sandbox.run("hash-object", "-w", "--stdin", stdin=data).stdout.decode().strip()
        for data in contents
    ]
    found = read_batch(sandbox, [oids[0], "1" * 40, *oids[1:]])
    assert found == dict(zip(oids, contents, strict=True))


def test_the_oldest_blobs_make_room():
    cache, large = BlobCache(), bytes(12 * 2**20)
    for oid in "abc":
        cache.add({oid: large})
    assert [oid for oid in "abc" if cache.get(oid)] == ["b", "c"]
