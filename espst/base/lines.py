"""Cut a filter's input into lines. The quick filters need this without any other import."""


def split_lines(text: str) -> list[str]:
    """Only a line feed ends a line, unless there is none, as in a file from an old Mac.

    Recipes paste a filter's output beside ids, so that a stray carriage return must not add one.
    """
    end = "\n" if "\n" in text else "\r"
    lines = text.removesuffix(end).split(end) if text else []
    return [line.lstrip("\ufeff").rstrip("\r").replace("\r", " ") for line in lines]
