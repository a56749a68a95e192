"""Where a query can be made slightly wrong. A mutation is one edit of its text, so all else stays as written."""
