"""Results as one page that opens from disk."""

from sightcheck.report.page import is_report, write_report
from sightcheck.report.summary import ReportRow

__all__ = ["ReportRow", "is_report", "write_report"]
