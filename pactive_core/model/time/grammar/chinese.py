"""The Chinese words and numerals."""

import re

WORDS = {
    "": "的|个|整|。|请|之间|期间|都",
    "and": "和|及|与|跟|以及|还有|、",
    "on": "在|于|逢",
    "after": "过|再过",
    "later": "后|之后|以后|过后",
    "now": "现在|立即|立刻|马上",
    "from": "从|自",
    "to": "到|至",
    "until": "直到|截至|截止|为止|持续",
    "onward": "开始|起",
    "except": "除|除了|除去|跳过|不含|不包括|排除",
    "excepted": "除外|外|以外|之外",
    "each": "每|每逢",
    "apart": "每隔|间隔|每间隔",
    "each other": "隔",
    "each other unit:w": "每隔周",
    "times": "次",
    "half": "半",
    "quarter": "刻",
    "quarter unit:h": "刻钟",
    "oclock": "点|点钟|时",
    "th": "号|日",
    "last": "最后|最后一",
    "last unit:d": "月底|月末|底|末",
    "month:12 last unit:d": "年底|年末",
    "this": "这|本",
    "this unit:mo": "本月|这月",
    "this unit:y": "今年",
    "following:1": "下",
    "following:2": "下下",
    "following:1 unit:mo": "下月",
    "following:1 unit:y": "明年",
    "next": "下一个",
    "sametime": "这个时候|这时候|这个时间|此时|同一时间",
    "shift:-1": "昨天",
    "shift:0": "今天|今日",
    "shift:1": "明天|明日|明儿",
    "shift:2": "后天",
    "shift:3": "大后天",
    "shift:0 daypart:morning": "今早|今晨|今早上",
    "shift:0 daypart:evening": "今晚|今晚上",
    "shift:0 daypart:night": "今夜",
    "shift:1 daypart:morning": "明早|明晨|明早上",
    "shift:1 daypart:evening": "明晚|明晚上",
    "daypart:dawn": "凌晨",
    "daypart:morning": "早上|上午|早晨|清晨|清早|早",
    "daypart:afternoon": "下午|午后",
    "daypart:evening": "晚上|傍晚|晚间|晚",
    "daypart:night": "夜里|夜间|夜晚|深夜|半夜|夜",
    "noon:noon": "中午|正午",
    "noon:midnight": "午夜",
    "unit:s": "秒|秒钟",
    "unit:m": "分钟",
    "unit:min": "分",  # Also a minute of the clock, which 分钟 is not.
    "unit:h": "小时|钟头",
    "unit:d": "天",
    "unit:d later": "日后|日之后|日以后",
    "unit:w": "周|星期|礼拜",
    "unit:mo": "月|个月",
    "unit:q": "季度|季",
    "unit:y": "年",
    "each unit:d": "每日|天天",
    "minute:0": "整点",
    "minute:30": "半点",
    "short": "差",
    "each unit:h minute:0": "每个整点|每整点",
    "group:56": "周末|双休日",
    "working": "工作日",
    "holidays": "节假日|法定节假日|假日|法定假日|节日",
    "zone:Asia/Shanghai": "北京时间|中国时间|上海时间",
    "zone:Asia/Hong_Kong": "香港时间",
    "zone:Asia/Taipei": "台北时间",
    "zone:Asia/Singapore": "新加坡时间",
    "zone:Asia/Tokyo": "东京时间|日本时间",
    "zone:Europe/London": "伦敦时间|英国时间",
    "zone:Europe/Berlin": "柏林时间|德国时间",
    "zone:Europe/Paris": "巴黎时间",
    "zone:America/New_York": "纽约时间|美东时间",
    "zone:America/Los_Angeles": "洛杉矶时间|美西时间",
    "zone:UTC": "utc时间",
}
VAGUE = {
    "几|数": "3",
    "大约|大概|约|左右|前后": "",
    "隔天|隔日": "每2天",
    "双周|每双周": "每2周",
    "一会儿|一会|待会儿|待会|稍后|等会儿|过一会儿": "10分钟后",
    "月初": "月1号",
}

_SIMPLIFIED = str.maketrans(
    "點後個週禮鐘時號兩這從間節過與數開幾東紐約倫裡於",
    "点后个周礼钟时号两这从间节过与数开几东纽约伦里于",
)
_DIGITS = {**{digit: n for n, digit in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2}
_NUMERALS = "0123456789十百" + "".join(_DIGITS)
_DAYS = {**{day: n % 7 for n, day in enumerate("一二三四五六日1234567")}, "天": 6}

_NUMBER = re.compile(rf"(倒数第|第)?([0-9]{{1,18}}|[{_NUMERALS[10:]}]+)(月(?!.次))?")
# 周一三五 is three days, but 周一三点 is Monday at three, and 周一二十点 could be either.
_WEEKDAYS = re.compile(
    r"(?:周|星期|礼拜)((?:[一二三四五六日天]|[1-7](?![0-9:]))(?![次点时号])(?!二十)"
    r"(?:[、,和到至~ -]?(?:[一三四五六日]|二(?!十)|(?<=[、,到至-])[1-7](?![0-9:.]| ?[ap]))"
    r"(?![次点时号月刻个分小]))*)"
)


def plain(text: str) -> str:
    """Return the text in simplified characters, with only the spaces that part words or numbers."""
    first, *rest = text.translate(_SIMPLIFIED).split(" ")
    for word in rest:
        pair = first[-1:] + word[:1]
        first += f" {word}" if pair.isascii() or not pair.strip(_NUMERALS) else word
    return first


def composed(text: str, start: int) -> tuple[str, int] | None:
    """Return the tokens and the end of what is built from numerals: weekdays, months, numbers."""
    if match := _WEEKDAYS.match(text, start):
        return " ".join(map(_weekday_or_link, match[1])), match.end()
    if not (match := _NUMBER.match(text, start)) or (number := _number(match[2])) is None:
        return None
    if match[1]:
        return f"nth:{number if match[1] == '第' else -number}", match.end(2)
    if match[3] and match[2] != "两" and 1 <= number <= 12:
        return f"month:{number}", match.end()
    return None if match[2].isascii() else (f"number:{number}", match.end(2))


def _weekday_or_link(sign: str) -> str:
    return f"weekday:{_DAYS[sign]}" if sign in _DAYS else "to" if sign in "到至~-" else "and"


def _number(text: str) -> int | None:
    """Read numerals. 两三 ("two or three") and 一百二 are not taken."""
    digits = "".join(str(_DIGITS.get(sign, sign)) for sign in text)
    if digits.isdigit():
        is_exact = text.isascii() or len(text) in (1, 4) or (len(text) == 2 and digits[0] == "0")
        return int(digits) if is_exact else None
    if match := re.fullmatch(r"(?:(\d)百)?(?:(\d?)(十)|0(?=\d)|$)(\d?)", digits):
        tens = int(match[2] or 1) if match[3] else 0
        return int(match[1] or 0) * 100 + tens * 10 + int(match[4] or 0)
    return None
