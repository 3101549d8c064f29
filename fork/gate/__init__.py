"""The traffic witness: arms, probes, verdicts and receipts."""
