from orsis.records.analysis.trends import SHIFTS, Period, Tally, period_report  # TEMPORARY

__all__ = ["SHIFTS", "Period", "Tally", "period_report"]
