"""Results as one page that opens from disk."""

from sightcheck.report.page import SAMPLES, is_report, write_report
from sightcheck.report.summary import ReportRow

__all__ = ["SAMPLES", "ReportRow", "is_report", "write_report"]
