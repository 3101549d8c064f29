"""From results to verdicts, and from verdicts to a retirement."""
