"""A trained detector: in memory, and as a file in its run's folder."""

from fedjax_guard.workflow.detector.assembly import assemble
from fedjax_guard.workflow.detector.record import Detector, Scored

__all__ = ["Detector", "Scored", "assemble"]
