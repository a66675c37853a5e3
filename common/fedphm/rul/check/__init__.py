"""What an airline's records hold and what is wrong with them, as `fedphm check` shows it."""

from fedphm.rul.check.report import ColumnReport, DataReport, Overhaul
from fedphm.rul.check.survey import check_records

__all__ = ["ColumnReport", "DataReport", "Overhaul", "check_records"]
