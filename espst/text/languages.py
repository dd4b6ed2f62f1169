"""Language codes, however they are spelt."""

import functools

_WRITTEN_AS_CHINESE = "yue", "wuu", "nan", "hak", "lzh"


@functools.cache
def base_language(code: str) -> str:
    """Return the short code of any BCP 47 or ISO 639 spelling: `zh` for `zh-CN`, `zho` or `cmn`."""
    if len(code) <= 2 and code == code.lower():  # as most are, and langcodes is slow to import
        return code
    import langcodes

    try:
        return langcodes.Language.get(code).prefer_macrolanguage().language or code
    except ValueError:
        return code


def written_language(code: str) -> str:
    """Return the language whose tokeniser suits this one."""
    return "zh" if (base := base_language(code)) in _WRITTEN_AS_CHINESE else base
