"""An analysis as one page of HTML."""

from mixtura.report.page import write_report

__all__ = ["write_report"]
