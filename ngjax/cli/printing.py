"""The layout of a command's summary."""


def print_lines(lines: dict[str, str]) -> None:
    """Captions and their texts in two columns. An empty text is left out."""
    width = max(map(len, lines))
    print("\n".join(f"{caption:{width}}  {text}" for caption, text in lines.items() if text))
