"""Keep the folders of the machine that made a pack, and so its user's name, out of the pack."""

import json
import re

ABSOLUTE_PATH = re.compile(r"""(?:^|[\s,="'\[])(?:~?/|\.\./)[^\s/]""")

_TOKENS = "char_list", "src_char_list", "char_list_dict", "corpus"
_FROM_OUTSIDE = re.compile(r"(?:(?<=^)|(?<=[,=]))(?:~?/|\.\./)[^,]*/(?=[^/,])")


def without_paths(content: object) -> object:
    """Return the content of a model.json with each path from outside the recipe cut to its name."""
    match content:
        case dict({"extensions": [*calls]}) if any("(" in str(call) for call in calls):
            # Their arguments may hold a server's address, and decoding needs none of them.
            return without_paths({**content, "extensions": [str(c).split("(")[0] for c in calls]})
        case dict():
            return {k: v if k in _TOKENS else without_paths(v) for k, v in content.items()}
        case list():
            return list(map(without_paths, content))
        case str() if content.startswith('{"config"'):  # a pretrained encoder's settings
            return json.dumps(without_paths(json.loads(content)))
        case str():
            return _FROM_OUTSIDE.sub("", content)
    return content
