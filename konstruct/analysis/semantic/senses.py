"""What a word means to a search: its sense, and the senses that are near it."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from konstruct.analysis.search.text import STOP_WORDS, telling, tokens
from konstruct.semantics.words import concept, words_of

# Words that someone may use for each other. They are too loose to say that two columns are one idea,
# so they are not among the synonyms of `semantics.words`.
_NEAR = """
    revenue income earning gmv booking | revenue amount | revenue spend | revenue payment paid
    spend paid payment cost | amount value total | total sum overall lifetime cumulative | price cost fee charge
    profit margin | discount coupon voucher promotion promo rebate | refund return credit | dispute chargeback
    invoice bill | outstanding remaining unpaid due owed | overdue late delinquent arrears | tax duty
    customer user account member subscriber | person individual member patient user | visitor user guest
    organization company business account tenant | employee agent rep | provider practitioner doctor physician
    product item sku article goods merchandise | order transaction | store shop location branch site outlet
    subscription plan contract membership | lead prospect | opportunity deal | campaign ad marketing
    ticket issue case bug incident | visit session encounter | event activity action | shipping delivery shipment
    churn cancel lost ended terminated | retention retained renewal | signup created joined onboarding
    active current live enabled | deleted removed archived | failed error declined | complete finished closed
    start begin open | end finish close expire until | update modified changed | first initial minimum oldest
    last recent maximum newest | maximum highest largest peak | minimum lowest smallest | date day time timestamp
    duration length elapsed | count quantity volume | percent rate ratio share proportion | score rating
    id identifier key | name title label | type kind category class | segment tier band group cohort | status state
    country nation | region territory area geography | city town | zip postal postcode | phone telephone mobile
    gender sex | email mail | description note comment memo | source channel origin referrer | drink beverage
    drug medication medicine pharmacy prescription | diagnosis condition disease | death died deceased mortality
    hospital inpatient facility | salary wage compensation | forecast budget target projection | version release
"""
# What people say, and what a schema calls it.
_PHRASES = {
    "how many": "count", "how much": "amount", "how long": "length", "how often": "frequency", "when": "date",
    "most recent": "last", "surname": "last name", "family name": "last name", "given name": "first name",
    "forename": "first name", "birthday": "birth date", "e mail": "email", "sign up": "signup",
    "signed up": "signup", "log in": "login",
}  # fmt: skip
_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})\b", re.IGNORECASE | re.ASCII)
_SAME = {
    "daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter", "yearly": "year", "annual": "year",
    "paid": "pay", "payment": "pay", "sold": "revenue", "bought": "order", "purchased": "order", "licence": "license",
    "expiry": "expire", "expiration": "expire", "born": "birth", "admission": "admit", "readmission": "readmit",
}  # fmt: skip
_ENDING = re.compile(r"(?<=\w{3})(?:(?<!e)ed|ing)$")


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """`ordered`, `ordering` and `order` share one, as do `shipped` and `ship`."""
    folded = concept(word)
    bare, endings = _ENDING.subn("", _SAME.get(folded, folded))
    if endings and len(bare) > 3 and bare[-1] == bare[-2] and bare[-1] not in "lsf":
        bare = bare[:-1]
    return bare.removesuffix("e") if len(bare) > 4 else bare


@lru_cache(maxsize=1 << 16)
def senses_of(token: str) -> tuple[str, ...]:
    """One for most words, and several for an abbreviation such as `ltv`."""
    return tuple(map(_stem, telling(words_of(token))))


@lru_cache(maxsize=1 << 16)
def senses(text: str) -> tuple[str, ...]:
    """Those of a name or a sentence, each once."""
    return tuple(
        dict.fromkeys(sense for token in tokens(text) if token not in STOP_WORDS for sense in senses_of(token))
    )


def rephrased(text: str) -> str:
    return _PHRASE.sub(lambda found: _PHRASES[found[1].lower()], text)


@cache
def near_senses() -> dict[str, set[str]]:
    near: dict[str, set[str]] = {}
    for group in re.split(r"[|\n]", _NEAR):
        members = {_stem(word) for word in tokens(group)}
        for sense in members:
            near.setdefault(sense, set()).update(members - {sense})
    return near
