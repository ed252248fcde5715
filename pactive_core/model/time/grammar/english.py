"""The English words, and signs that all languages share."""

from pactive_core.model.time.days import MONTHS, WEEKDAYS
from pactive_core.model.time.durations import UNITS

_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_LETTERS = {1: "s", 60: "m", 3600: "h", 86400: "d", 604800: "w"}

WORDS = {
    "": "the|(|)|.|!|sharp|exactly|please",
    "a": "a|an|per",
    "and": "and|&",
    "comma": ",|;",
    "slash": "/",
    "at": "at|@",
    "on": "on|during",
    "of": "of",
    "in": "in",
    "after": "after|+",
    "later": "later|from now|from today|hence|time|' time|'s time",
    "now": "now|right now|right away|immediately",
    "from": "from",
    "between": "between",
    "to": "to|through|thru|-|–|—|~",
    "until": "until|till|til|for|ending",
    "starting": "starting|beginning|as of",
    "except": "except|except for|excluding|but|but not|not|skip|skipping|other than",
    "every": "every|every single|each and every",
    "each": "each",
    "every other": "alternate|alternating",
    "other": "other",
    "count:1": "once",
    "count:2": "twice",
    "times": "times",
    "half": "half",
    "quarter": "quarter|quarters",
    "past": "past",
    "oclock": "o'clock|oclock|o clock",
    "last": "last|final",
    "last unit:d": "end|month end|month-end",
    "ordinal:1 unit:d of": "start of|beginning of|at the start of|at the beginning of",
    "ordinal:2 last": "penultimate",
    "this": "this",
    "next": "next",
    "coming": "coming|this coming|upcoming",
    "sametime": "this time|same time",
    "shift:-1": "yesterday",
    "shift:0": "today|later today",
    "shift:1": "tomorrow|tmr|tmrw",
    "shift:2": "day after tomorrow",
    "shift:0 daypart:evening": "tonight|tonite",
    "daypart:morning": "morning",
    "daypart:afternoon": "afternoon",
    "daypart:evening": "evening",
    "daypart:night": "night",
    "daypart:morning plural": "mornings",
    "daypart:afternoon plural": "afternoons",
    "daypart:evening plural": "evenings",
    "daypart:night plural": "nights|nightly",
    "noon:noon": "noon|midday",
    "noon:midnight": "midnight",
    "meridiem:am": "am|a.m|am.|a.m.",
    "meridiem:pm": "pm|p.m|pm.|p.m.",
    "unit:M": "M",
    "unit:mo": "month|months|mo|mos",
    "unit:y": "year|years|y|yr|yrs",
    "number:2 unit:w": "fortnight|a fortnight",
    "every unit:h": "hourly",
    "every half unit:h": "half-hourly|half hourly",
    "half unit:h": "half-hour",
    "each unit:d": "daily|everyday",
    "each unit:w": "weekly",
    "each other unit:w": "fortnightly",
    "each unit:mo": "monthly",
    "each quarter": "quarterly",
    "each unit:y": "yearly|annually",
    "minute:0": "on the hour|top of the hour|at the top of the hour",
    "minute:30": "on the half hour",
    "group:01234": "weekday|week day",
    "group:01234 plural": "weekdays|week days|m-f|M-f",
    "group:01234 daypart:night": "weeknight",
    "group:01234 daypart:night plural": "weeknights",
    "group:56": "weekend|weekend day",
    "group:56 plural": "weekends|weekend days",
    "working": "working day|workday|work day|business day",
    "working plural": "working days|workdays|work days|business days",
    "holidays": "holiday|holidays|public holidays|bank holidays|national holidays",
    "zone:UTC": "utc|gmt|z",
    "ordinal:30": "thirtieth",
    **{f"number:{n}": word for n, word in enumerate(_NUMBERS.split())},
    **{f"tens:{n * 10}": word for n, word in enumerate(_TENS.split(), 2)},
    **{f"ordinal:{n}": word for n, word in enumerate(_ORDINALS.split(), 1)},
    **{
        f"unit:{letter}": "|".join(word for word in UNITS if UNITS[word] == seconds)
        for seconds, letter in _LETTERS.items()
    },
    **{f"month:{n}": f"{name}|{name[:3]}".lower() for n, name in enumerate(MONTHS, 1)},
    "month:9": "september|sep|sept",
    **{
        f"weekday:{n}": "|".join(name[:end] for end in range(3, len(name) + 1)).lower()
        for n, name in enumerate(WEEKDAYS)
    },
    **{f"weekday:{n} plural": f"{name.lower()}s" for n, name in enumerate(WEEKDAYS)},
}
"""The tokens that each word stands for, as `kind` or `kind:value`. A later row wins."""

VAGUE = {
    "biweekly|bi-weekly": "every other week",
    "bimonthly|bi-monthly": "every other month",
    "semiweekly|semi-weekly": "every monday and thursday",
    "semimonthly|semi-monthly": "monthly on the 1st and 15th",
    "a few|few|several|some": "3",
    "about|around|roughly|approximately|ish|or so": "",
    "a couple of|a couple|couple of|couple": "2",
    "soon|shortly|in a while|in a bit|in a moment": "in 10 minutes",
    "eod|cob|end of day|end of the day|close of business": "17:00",
    "business hours|working hours|office hours|during business hours": "from 9:00 to 17:00",
}
"""Words with more than one meaning, each with what to offer in its place."""
