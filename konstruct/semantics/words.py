"""The words that a name or a question is made of, with abbreviations spelt out and synonyms folded together."""

from __future__ import annotations

import re
from functools import lru_cache

IRREGULAR = {
    "people": "person", "children": "child", "men": "man", "women": "woman", "indices": "index", "matrices": "matrix",
    "criteria": "criterion", "leaves": "leave", "shelves": "shelf", "lives": "life", "quizzes": "quiz",
    "heroes": "hero", "analyses": "analysis", "diagnoses": "diagnosis", "crises": "crisis",
}  # fmt: skip
_UNCHANGED = frozenset({"series", "species", "news", "alias", "canvas", "gas", "lens", "sms", "pos", "analytics"})
_PLURALS = (
    (r"(sku|menu|cpu|gpu|kpi|api|taxi|wiki|emoji|movie|cookie|calorie|\btie|\bpie|\bcache|niche|tranche)s", r"\1"),
    (r"(status|\bbus|bonus|campus|census|virus|alias|canvas|\bgas|\blens|ss|x|zz|ch|sh)es", r"\1"),
    (r"(..)ies", r"\1y"),
    (r"(.[^siu])s", r"\1"),
)

# A short form that is also a word, such as `no`, or that has two usual readings, such as `prod`, is not listed.
ABBREVIATIONS = {
    "acct": "account", "addr": "address", "adj": "adjusted", "amt": "amount", "aov": "average order value",
    "arpa": "average revenue per account", "arpu": "average revenue per user", "arr": "annual recurring revenue",
    "asp": "average selling price", "avg": "average", "bal": "balance", "cac": "customer acquisition cost",
    "ccy": "currency", "cltv": "customer lifetime value", "clv": "customer lifetime value", "cnt": "count",
    "cogs": "cost of good sold", "cpc": "cost per click", "csat": "customer satisfaction",
    "ctr": "click through rate", "cum": "cumulative", "cust": "customer", "cvr": "conversion rate",
    "dau": "daily active user", "dept": "department", "descr": "description", "disc": "discount",
    "dob": "birth date", "dt": "date", "dttm": "timestamp", "dur": "duration", "emp": "employee",
    "flg": "flag", "freq": "frequency", "fx": "foreign exchange", "gmv": "gross merchandise value",
    "grr": "gross revenue retention", "hr": "hour", "ltv": "lifetime value", "mau": "monthly active user",
    "max": "maximum", "min": "minimum", "mrr": "monthly recurring revenue", "msg": "message",
    "mtd": "month to date", "mth": "month", "nbr": "number", "nps": "net promoter score",
    "nrr": "net revenue retention", "num": "number", "ord": "order", "org": "organization", "pct": "percent",
    "perc": "percent", "pmt": "payment", "prev": "previous", "pymt": "payment", "qtd": "quarter to date",
    "qtr": "quarter", "qty": "quantity", "rev": "revenue", "roas": "return on ad spend",
    "roi": "return on investment", "sess": "session", "tot": "total", "trx": "transaction", "ts": "timestamp",
    "ttl": "total", "tx": "transaction", "txn": "transaction", "usr": "user", "val": "value", "vol": "volume",
    "wau": "weekly active user", "wk": "week", "yoy": "year over year", "yr": "year", "ytd": "year to date",
}  # fmt: skip

# Each concept, with the other words for it, in the singular.
SYNONYMS = {
    "average": ("mean",),
    "cancel": ("canceled", "cancelled", "cancellation", "cancelation"),
    "churn": ("churned", "attrition"),
    "cost": ("expense", "expenditure"),
    "count": ("number",),
    "customer": ("client", "buyer", "shopper", "purchaser"),
    "discount": ("discounted", "markdown"),
    "employee": ("staff", "worker"),
    "first": ("earliest",),
    "inventory": ("stock",),
    "last": ("latest",),
    "order": ("purchase",),
    "organization": ("organisation",),
    "percent": ("percentage",),
    "previous": ("prior",),
    "profit": ("earning",),
    "refund": ("refunded", "reimbursement"),
    "revenue": ("sale", "turnover"),
    "shipping": ("freight", "postage"),
    "signup": ("registration",),
    "spend": ("spent", "spending"),
    "supplier": ("vendor",),
    "tax": ("vat",),
}
_CONCEPTS = {word: folded for folded, others in SYNONYMS.items() for word in others}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).casefold())


@lru_cache(maxsize=1 << 14)
def singular(word: str) -> str:
    if word in IRREGULAR or word in _UNCHANGED:
        return IRREGULAR.get(word, word)
    for plural, one in _PLURALS:
        changed, count = re.subn(f"{plural}$", one, word)
        if count:
            return changed
    return word


@lru_cache(maxsize=1 << 16)
def words_of(text: str) -> tuple[str, ...]:
    """The words of a name or a sentence, in order: `custTxn_amts` gives customer, transaction and amount."""
    found: list[str] = []
    for word in words(text):
        one = singular(word)
        found += ABBREVIATIONS.get(word, ABBREVIATIONS.get(one, one)).split()
    return tuple(found)


def concept(word: str) -> str:
    """The one word that stands for a word of `words_of` and all its synonyms: `revenue` for `sale`."""
    return _CONCEPTS.get(word) or _CONCEPTS.get(singular(word), word)
