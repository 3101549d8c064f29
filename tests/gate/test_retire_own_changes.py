"""`retire` judges a patch as it is then, which may not be as it was proposed."""

from fork.ledger.ledger import Ledger
from fork.overlay.overlay import load
from tests.gate.shop import NAME, PRICE
from tests.support.repo import write_files

OURS = [{"path": "shop/price.py", "kind": "add", "text": "ONLY_ROOT = True"}]


def given_up(fork):
    event = Ledger(load(fork.root)).events[-1]
    return event.kind, event.detail["given_up"]


def amend(fork, line, count):
    fork.edit(f"patches/{PRICE}", "+TOTAL = 3\n", f"+TOTAL = 3\n+{line}\n")
    old = "+1 @@" if count == 2 else f"+1,{count - 1} @@"
    fork.edit(f"patches/{PRICE}", old, f"+1,{count} @@")


def test_a_line_added_after_the_proposal_stops_the_retirement(gated):
    amend(gated, "ONLY_ROOT = True", 2)
    gated.gate()
    gated.refuses("retire", saying="+ONLY_ROOT = True")
    row = gated("status", "--json").json["patches"][0]
    assert (row["action"], row["own_changes"]) == ("review", OURS)


def test_propose_gives_up_only_the_lines_that_it_put_on_the_record(gated):
    amend(gated, "ONLY_ROOT = True", 2)
    gated("bump", "v2", "--propose", PRICE)
    assert given_up(gated) == ("bumped", {PRICE: OURS})
    later = gated.copy_to(gated.root.with_name("later"))
    gated.gate()
    assert "+ONLY_ROOT = True" in gated("retire").text
    assert given_up(gated) == ("retired", {PRICE: OURS})

    amend(later, "AUDIT = True", 3)
    later.gate()
    later.refuses("retire", saying="+AUDIT = True")


def test_an_overlay_that_is_not_whole_retires_nothing(gated):
    write_files(gated.root, {"patches/lost.patch": (gated.root / "patches" / NAME).read_bytes()})
    gated.refuses("retire", saying="lost.patch: is not in series")
