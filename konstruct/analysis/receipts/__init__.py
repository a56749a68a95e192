"""Receipts: what an answer rested on, recorded so that it can be checked later."""

from konstruct.analysis.receipts.records import Build, Receipt, ReceiptError, digest
from konstruct.analysis.receipts.results import CheckedReceipt, ReceiptCheck, Retirement

__all__ = ["Build", "CheckedReceipt", "Receipt", "ReceiptCheck", "ReceiptError", "Retirement", "digest"]
