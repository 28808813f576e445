"""Reading README.md and docs/: their code blocks, command lines, examples and links."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import REPO

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
_INDENTED = re.compile(r"(?<=\n\n) {4}.*\n(?:\n* {4}.*\n)*")
_SPAN = re.compile(r"`([^`]+)`")
_PROMPT = re.compile(r"^[\w-]*\$ ", re.M)
_SHELLS = ("", "sh", "bash", "console")
_LAUNCHERS = ("sudo", "srun", "mpirun", "ssh", "lab/run", "timeout", "watch")


@dataclass(frozen=True)
class Example:
    """A command after a prompt, and what the page shows below it."""

    command: str
    output: str

    def shows(self, printed):
        """Spacing and line breaks are free, and ... stands for any text."""
        parts = (re.escape(" ".join(part.split())) for part in self.output.split("..."))
        return re.fullmatch(".*?".join(parts), " ".join(printed.split())) is not None


class Page:
    def __init__(self, path):
        self.path = Path(path)
        self.text = self.path.read_text()
        self._unfenced = _FENCED.sub("", self.text)
        self._prose = _INDENTED.sub("", self._unfenced)

    def blocks(self, *languages):
        return [textwrap.dedent(body) for language, body in _FENCED.findall(self.text) if language in languages]

    @cached_property
    def _shell_blocks(self):
        blocks = self.blocks(*_SHELLS) + [textwrap.dedent(block) for block in _INDENTED.findall(self._unfenced)]
        return [re.sub(r"\\\n *", "", block) for block in blocks]

    @property
    def examples(self):
        entries = (entry.partition("\n") for block in self._shell_blocks for entry in _PROMPT.split(block)[1:])
        return [Example(command, output.strip("\n")) for command, _, output in entries]

    @property
    def command_lines(self):
        """In a block that has prompts, only the lines after them are commands."""
        bare = [line for block in self._shell_blocks if not _PROMPT.search(block) for line in block.splitlines()]
        return bare + [example.command for example in self.examples]

    @property
    def spans(self):
        """The code within sentences and tables."""
        return [" ".join(span.replace("\\|", "|").split()) for span in _SPAN.findall(self._prose)]

    @property
    def links(self):
        targets = re.findall(r"\]\(([^)\s]+)\)", _SPAN.sub("", self._prose))
        return [target for target in targets if not re.match(r"\w+:", target)]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        found = []
        for heading in re.findall(r"^#+ (.*)", self._prose, re.M):
            name = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
            found.append(next(each for n in range(len(found) + 1) if (each := f"{name}-{n}" if n else name) not in found))
        return found


PAGES = {str(path.relative_to(REPO)): Page(path) for path in [REPO / "README.md", *sorted(REPO.glob("docs/**/*.md"))]}


def _simple_commands(line):
    lexer = shlex.shlex(re.sub(r"(?<= )\d(?=>)", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word and set(word) <= set(lexer.punctuation_chars):
            commands.append([])
        else:
            commands[-1].append(word)
    return commands


def calls(line):
    """The arguments of each call of verbena in a line of shell, also behind a launcher or within quotes."""
    if not re.search(r"(?<![\w-])verbena( |$)", line):
        return []
    try:
        commands = _simple_commands(line)
    except ValueError:
        # Output and prose may have a lone quote, but a command may not.
        assert not re.match(r"(sudo )?verbena ", line), f"a quote is not closed: {line}"
        return []
    found = []
    for words in commands:
        while words and re.match(r"[A-Z_]+=", words[0]):
            words = words[1:]
        if words[:1] == ["kubectl"] and "--" in words:
            words = words[words.index("--") + 1 :]
        places = [at for at, word in enumerate(words) if word in ("verbena", "./verbena", "build/verbena")]
        if places and (places[0] == 0 or words[0] in _LAUNCHERS):
            found.append(words[places[0] + 1 :])
        else:
            found += [call for word in words if " " in word and word != line for call in calls(word)]
    return found
