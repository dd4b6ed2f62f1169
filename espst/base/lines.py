"""Cut a filter's input into lines. The quick filters need this without any other import."""


def split_lines(text: str) -> list[str]:
    """Only a line feed ends a line.

    Recipes paste a filter's output beside ids, so that a stray carriage return must not add one.
    """
    lines = text.removesuffix("\n").split("\n") if text else []
    return [line.lstrip("\ufeff").rstrip("\r").replace("\r", " ") for line in lines]
