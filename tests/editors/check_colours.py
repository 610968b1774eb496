"""Colours text with one editor's files from editors/, and checks the kind of every character.

Usage: check_colours.py vscode|vim

The text is samples.txt and lines made from the compiler's own tables of words. In both, `kind:text`
marks text that must have that kind, and the rest must have none. Vim must also agree with the
TextMate grammar on the repository's kernels.
"""

import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
VSCODE = ROOT / "editors/vscode"
SKIPPED = 77

# The kind of each character of a line, or "" for one that is not coloured.
Kinds = list[str]

# For each kind: its TextMate scope, and the standard group of Vim that gives it a colour.
KINDS = {
    "attribute": ("storage.modifier", "StorageClass"),
    "callee": ("entity.name.function", "Identifier"),
    "comment": ("comment.line.number-sign", "Comment"),
    "constant": ("constant.language", "Constant"),
    "error": ("invalid.illegal", "Error"),
    "function": ("support.function.builtin", "Function"),
    "item": ("storage.type", "Keyword"),
    "keyword": ("keyword.control", "Statement"),
    "number": ("constant.numeric", "Number"),
    "operator": ("keyword.operator.wordlike", "Operator"),
    "primitive": ("support.function.primitive", "Macro"),
    "reducer": ("support.function.reducer", "Repeat"),
    "string": ("string.quoted.double", "String"),
    "type": ("support.type", "Type"),
}

# Writes the buffer's options, and for each character the first standard group that it links to.
VIM_SCRIPT = """
function Group(line, column)
  let name = synIDattr(synID(a:line, a:column, 1), 'name')
  while name =~# '^stridegen'
    let name = get(hlget(name)[0], 'linksto', '')
  endwhile
  return name
endfunction
let groups = map(getline(1, '$'), {i, text -> map(range(len(text)), {j -> Group(i + 1, j + 1)})})
call writefile([json_encode([&filetype, &commentstring, groups])], 'result.json')
quitall!
"""


def words_in(path: str, pattern: str) -> list[str]:
    """The names in what the pattern captures from a source file."""
    captured = re.findall(pattern, (ROOT / path).read_text(), re.MULTILINE)
    words = re.findall(r"\w+", " ".join(captured))
    if not words:
        sys.exit(f"{path} no longer has a table that matches {pattern}")
    return words


def lines_from_tables() -> Iterator[str]:
    """Each of the compiler's words where it has its meaning, and then where it is just a name."""
    operations = "tir/include/stridegen/detail/operations.def"
    for word in words_in(operations, r"^STRIDEGEN_FUNCTION\s*\(\w+,\s*(\w+),"):
        yield f"`function:{word}`(x) + {word} + {word}[i] + my_{word}(x) + {word}_of(x)"
    for word in words_in("tir/print.cc", r"to_string\(Reducer \w+\) \{[^{]*\{([^}]*)\}"):
        yield f"`reducer:{word}`[k < n](x) + {word} + {word}[i] + my_{word}[k < n](x)"
    for word in words_in("te/schedule.cc", r'\{Primitive::\w+,\s*"(\w+)"'):
        yield f"Y.`primitive:{word}`(i).{word}_all(i) {word}(i) Y.{word}"
    for word in words_in("tir/print.cc", r'"((?:block|thread)_\w)"'):
        yield f"Y.`primitive:bind`(i, `constant:{word}`).`primitive:unroll`({word})"
    for word in words_in("tir/type.cc", r'\{"(\w+)", \w+_code,'):
        is_internal = word in ("index", "handle")
        yield f"x: {word}" if is_internal else f"x: `type:{word}`, a{word}: {word}x"
    for word in words_in("te/check/attributes.cc", r"suggest\(word, \{([^}]*)\}"):
        arguments = "" if word == "strided" else "(k)"
        yield f"X: T[n] `attribute:{word}`{arguments}, {word}: T"
    for word in words_in("te/check/attributes.cc", r'\{"(\w+)", tir::Scope::'):
        yield f"X: T[n] `attribute:scope`(`constant:{word}`), {word}: T"


def unmark(marked: str) -> tuple[str, Kinds]:
    text = ""
    kinds: Kinds = []
    for index, part in enumerate(marked.split("`")):
        kind, piece = part.split(":", 1) if index % 2 else ("", part)
        text += piece
        kinds += [kind] * len(piece)
    return text, kinds


def mark(text: str, kinds: Kinds) -> str:
    """The inverse of unmark, except that a space's kind does not show."""
    visible = ("" if c.isspace() else kind for c, kind in zip(text, kinds, strict=True))
    marked = ""
    for kind, run in itertools.groupby(zip(visible, text, strict=True), lambda pair: pair[0]):
        piece = "".join(c for _, c in run)
        marked += f"`{kind}:{piece}`" if kind else piece
    return marked


def colour_by_grammar(lines: list[str]) -> list[Kinds]:
    """Tokenises as TextMate does with `match` rules, by the grammar that the manifest names."""
    contributes = json.loads((VSCODE / "package.json").read_text())["contributes"]
    (language,) = (each for each in contributes["languages"] if ".te" in each["extensions"])
    (entry,) = (each for each in contributes["grammars"] if each["language"] == language["id"])
    grammar = json.loads((VSCODE / entry["path"]).read_text())
    if grammar["scopeName"] != entry["scopeName"]:
        sys.exit("the manifest and the grammar have different scope names")
    configuration = json.loads((VSCODE / language["configuration"]).read_text())
    if configuration["comments"] != {"lineComment": "#"}:
        sys.exit(f"VS Code would write comments as {configuration['comments']}")

    kind_of = {f"{scope}.stridegen": kind for kind, (scope, _) in KINDS.items()}
    rules = [(re.compile(rule["match"]), rule) for rule in grammar["patterns"]]

    def colour(line: str) -> Kinds:
        kinds = [""] * len(line)
        at = 0
        while found := [(m, rule) for pattern, rule in rules if (m := pattern.search(line, at))]:
            match, rule = min(found, key=lambda pair: pair[0].start())
            if match.end() == at:
                sys.exit(f"{rule['match']} takes no text from: {line}")
            for group, capture in rule.get("captures", {"0": rule}).items():
                for column in range(*match.span(int(group))):
                    kinds[column] = kind_of[capture["name"]]
            at = match.end()
        return kinds

    return [colour(line) for line in lines]


def colour_by_vim(lines: list[str]) -> list[Kinds]:
    """Opens the lines as a .te file, with editors/vim installed as a package."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(ROOT / "editors/vim", folder / "pack/stridegen/start/stridegen")
        (folder / "sample.te").write_text("\n".join(lines) + "\n")
        (folder / "colours.vim").write_text(VIM_SCRIPT)
        # Not every Vim claims *.te for SELinux, so this one is made to.
        (folder / "vimrc").write_text(
            "set packpath=. runtimepath=$VIMRUNTIME\n"
            "autocmd BufRead *.te setfiletype te\n"
            "filetype plugin on\n"
            "syntax on\n"
        )
        command = "vim -es -N -n -i NONE -u vimrc -V1log -S colours.vim sample.te".split()
        run = subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=300)
        if run.returncode:
            sys.exit(f"Vim reported an error:\n{(folder / 'log').read_text()}")
        filetype, comment, groups = json.loads((folder / "result.json").read_text())
    if (filetype, comment) != ("stridegen", "# %s"):
        sys.exit(f"Vim set filetype={filetype} and commentstring={comment}")
    kind_of = {"": "", **{group: kind for kind, (_, group) in KINDS.items()}}
    return [[kind_of[group] for group in line] for line in groups]


def lines_of_kernels() -> list[str]:
    """The distinct lines of the repository's kernels. No rule looks beyond a line."""
    files = [file for top in ("bench", "samples", "tests") for file in (ROOT / top).rglob("*.te")]
    if not files:
        sys.exit("found no .te files")
    lines = {line for file in files for line in file.read_text().splitlines()}
    return sorted(line for line in lines if line.isascii())  # Vim's columns count bytes


def main(editor: str) -> int:
    colour = {"vscode": colour_by_grammar, "vim": colour_by_vim}[editor]
    if editor == "vim" and not shutil.which("vim"):
        print("skipped: vim is not installed")
        return SKIPPED
    samples = (HERE / "samples.txt").read_text().splitlines()
    cases = [unmark(line) for line in (*samples, *lines_from_tables())]
    if editor == "vim":
        lines = lines_of_kernels()
        cases += zip(lines, colour_by_grammar(lines), strict=True)

    wrong = 0
    for (text, kinds), actual in zip(cases, colour([text for text, _ in cases]), strict=True):
        if mark(text, kinds) != mark(text, actual):
            print(f"expected: {mark(text, kinds)}\n but got: {mark(text, actual)}\n")
            wrong += 1
    print(f"{editor}: {wrong} of {len(cases)} lines are coloured wrongly")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
