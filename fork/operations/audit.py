"""`fork audit`: what upstream has done since, that the fork lacks. It changes nothing."""

from fork.context import Context
from fork.history.audit.model import Audit
from fork.series.audit import audit_series


def audit(context: Context) -> Audit:
    return audit_series(context)
