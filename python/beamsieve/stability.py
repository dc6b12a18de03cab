"""Where reports that version 0.1.0 pickled look for their class."""

from .reports.stability import StabilityReport

__all__ = ["StabilityReport"]
