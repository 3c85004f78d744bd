"""Write api.md from the docstrings of the public names: python docs/make_api.py"""

import inspect
import re
from pathlib import Path

import gpu_acontrario as ac

PAGE = Path(__file__).with_name("api.md")
TOPICS = {
    "Segments and fields": ["segments", "core"],
    "Other image detectors": ["alignments", "curves", "squares"],
    "Generation and the codec": ["generative"],
    "Points": ["points"],
    "Groupings": ["groups"],
    "Files": ["io"],
    "Drawing": ["plot"],
    "Tails and threads": ["probability", "backend"],
}
INTRODUCTION = """# API reference

Every name of `import gpu_acontrario as ac`.
`python docs/make_api.py` writes this page from the docstrings.
"""
_LISTS = "Parameters", "Attributes", "Returns", "Raises", "Warns"


def page():
    topics = {topic: [] for topic in TOPICS}
    for name in sorted(ac.__all__, key=lambda name: (name[0].isupper(), name)):
        package = getattr(ac, name).__module__.split(".")[1]
        [topic] = (topic for topic, packages in TOPICS.items() if package in packages)
        topics[topic].append(name)
    index, entries = ["| Topic | Names |", "|---|---|"], []
    for topic, names in topics.items():
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in names)
        index.append(f"| {topic} | {links} |")
        entries += [f"## {topic}", *(entry(name, getattr(ac, name)) for name in names)]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *entries]) + "\n"


def entry(name, value):
    if not inspect.isclass(value):
        return f"### `{name}`\n\n`{name}{signature(value)}`\n\n{markdown(value)}"
    parts = [f"### `{name}`", markdown(value)]
    for base in value.__mro__[1:]:
        if "Attributes\n" in (base.__doc__ or ""):
            parts.append(f"From `{base.__name__}`: {markdown(base)}")
    for label, member in inspect.getmembers(value):
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        # A property without a docstring is among the class's attributes.
        if label[0] != "_" and (member.__doc__ if is_property else inspect.isroutine(member)):
            call = "" if is_property else signature(member)
            parts.append(f"#### `{name}.{label}{call}`\n\n{markdown(member)}")
    return "\n\n".join(parts)


def signature(function):
    """Leave the types out: the docstring gives them in words."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def markdown(value):
    """Convert a docstring in the style of numpydoc."""
    if not (text := inspect.getdoc(value)):
        raise ValueError(f"{value} is public, and has no docstring")
    summary, *rest = re.split(r"\n+(\w[\w ]*)\n-{3,}\n", text)
    parts = [prose(summary)]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title in _LISTS:
            body = "\n".join(map(item, re.split(r"\n(?=\S)", body)))
        body = f"```pycon\n{body}\n```" if title == "Examples" else prose(body)
        parts.append(f"**{title}**\n\n{body}")
    return "\n\n".join(parts)


def prose(text):
    """Outside code, the stars of 2**20 would start bold type."""
    return re.sub(r"(`+).*?\1|\*", lambda m: m[0] if m[1] else r"\*", text, flags=re.DOTALL)


def item(text):
    head, _, body = text.partition("\n")
    names, _, kind = head.partition(" : ")
    label = f"`{names}` ({kind})" if kind else f"`{names}`"
    return " ".join([f"- {label}:" if body else f"- {label}", *body.split()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
