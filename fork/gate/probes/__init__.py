"""The kinds of probe: one module each, behind `protocol.Sender`."""
