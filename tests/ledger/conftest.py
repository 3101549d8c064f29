import pytest

from fork.ledger.ledger import Ledger
from fork.overlay.overlay import editing


@pytest.fixture
def record():
    def append(folder, *events):
        with editing(folder) as overlay:
            ledger = Ledger(overlay)
            sealed = [ledger.append(event) for event in events]
            overlay.publish()
        return sealed

    return append
