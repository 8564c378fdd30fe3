"""The grammar, run by babi's TextMate engine, against the words in the compiler's own tables."""

import json
import re
import shutil
from pathlib import Path

import pytest
from babi.highlight import Grammars, highlight_line

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "editors/vscode"
FRONTEND = ROOT / "kernels_dsl/frontend"
CONTRIBUTES = json.loads((EXTENSION / "package.json").read_text())["contributes"]
(GRAMMAR,) = CONTRIBUTES["grammars"]


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    """Gives the pieces of a text, each with its innermost scope."""
    folder = tmp_path_factory.mktemp("grammars")
    shutil.copy(EXTENSION / GRAMMAR["path"], folder / f"{GRAMMAR['scopeName']}.json")
    compiler = Grammars(folder).compiler_for_scope(GRAMMAR["scopeName"])

    def tokenize(text):
        state, pieces = compiler.root_state, []
        for number, line in enumerate(f"{text}\n".splitlines(keepends=True)):
            state, regions = highlight_line(compiler, state, line, number == 0)
            pieces += [(line[r.start : r.end], r.scope[-1].removesuffix(".kiln")) for r in regions]
        return pieces

    return tokenize


def words(files, table, word=r'"(\w+)"'):
    """The words in each stretch of those files that `table` matches."""
    stretches = [s for file in files for s in re.findall(table, file.read_text(), re.DOTALL)]
    found = [name for stretch in stretches for name in re.findall(word, stretch)]
    assert found, f"the compiler's source no longer matches {table}"
    return found


KEYWORDS = words([FRONTEND / "syntax/Lexer.cpp"], r"kKeywords\[\] = .*?;")
DECLARATIONS = words([FRONTEND / "syntax/ParseStatement.cpp"], r"kDeclarations\[\] = .*?;")
QUALIFIERS = words([FRONTEND / "syntax/ParseDeclaration.cpp"], r'start == "\w+"')
HEADER = words([FRONTEND / "check/Name.cpp"], r"refuseName\(.*?Diag::OutsideHeader")
CONSTANTS = words([FRONTEND / "check/Name.cpp"], r"> findPredefined\(.*?\n}")
TYPES = words([ROOT / "support/DType.h"], r"DTypeTraits traitsOf\(.*?\n}")
BUILTINS = words(FRONTEND.glob("builtins/*.cpp"), r"Builtin \w+\[\] = .*?;", r'\{"(\w+)"')


@pytest.mark.parametrize(
    ("names", "use", "scopes"),
    [
        (KEYWORDS, "a {} b", ("keyword.", "storage.", "constant.language")),
        (DECLARATIONS, "{} name", ("keyword.", "storage.")),
        (QUALIFIERS, "kernel k({} y: f32[N]):", "storage.modifier"),
        (HEADER, "    {} (a)", "keyword.other.header"),
        (CONSTANTS, "a = -{}", "constant.language"),
        (TYPES, "a = {}(b)", "support.type"),
        (BUILTINS, "a = {}(b)", "support.function.builtin"),
    ],
)
def test_every_word_of_the_language(tokens, names, use, scopes):
    marked = {name: dict(tokens(use.format(name))).get(name, "") for name in names}
    assert [name for name, scope in marked.items() if not scope.startswith(scopes)] == []


def test_no_builtin_that_the_language_lacks():
    listed = words([EXTENSION / GRAMMAR["path"]], r'builtin\.kiln",.*?\(\?:(.*?)\)', r"\w+")
    assert sorted(listed) == sorted(BUILTINS)


@pytest.mark.parametrize(
    ("text", "piece", "scope"),
    [
        ("kernel transpose[T: (bf16, f32)](x: T[M]):", "transpose", "entity.name.function"),
        ("record Span(low, high)", "Span", "entity.name.type"),
        ("import kiln.random", "kiln.random", "entity.name.namespace"),
        ("const BLOCK = 1024", "BLOCK", "variable.other.constant"),
        ("kernel k(x: f32[N],\n         inout s: f32[N]):", "s", "variable.parameter"),
        ("kernel k(bias: f32[N]?):", "?", "keyword.operator"),
        ('    require cap > 0.0, "positive"', "require", "keyword.other.header"),
        ("    if has(cap): require -cap < 0.0", "require", "keyword.other.header"),
        ("a = util.load(b)", "load", "entity.name.function.call"),
        ("a = my_load(b)", "my_load", "entity.name.function.call"),
        ("a = x.dtype(v)", "dtype", "support.variable.property"),
        ("a //= 2", "//=", "keyword.operator"),
        ("a = 0xFF_FF", "0xFF_FF", "constant.numeric.integer"),
        ("a = t[8:1_024]", "1_024", "constant.numeric.integer"),
        ("a = b + 1e-6", "1e-6", "constant.numeric.float"),
        ("a = .5 * b", ".5", "constant.numeric.float"),
        ("a = 2. * b", "2.", "constant.numeric.float"),
        ('a = 1  # if "b', '# if "b', "comment.line.number-sign"),
        ('print("# if")', "# if", "string.quoted.single"),
        (r'print("a\"b")', r"\"", "constant.character.escape"),
        (r'print(r"a\nb")', r"\n", "string.quoted.single"),
        ('"""One\nfor "two"\n"""', 'for "two"\n', "string.quoted.triple"),
        ('print("a\\\nfor")', "for", "string.quoted.single"),
        ('print("unclosed\nreturn', "return", "keyword.control"),
    ],
)
def test_scopes(tokens, text, piece, scope):
    assert (piece, scope) in tokens(text)


@pytest.mark.parametrize(
    "text",
    [
        "    out = kernel + record + const",
        "    grid, tile = max, require",
        "    require = out if const else inout",
        "    if out in x1: information = f32x",
    ],
)
def test_words_that_are_only_names_here(tokens, text):
    marked = {piece for piece, scope in tokens(text) if scope != "source"}
    assert marked <= {"=", "+", "if", "in", "else"}


def test_the_library_leaves_no_string_open(tokens):
    files = list(ROOT.glob("kernels_dsl/library/*.kiln"))
    assert files
    for file in files:
        assert tokens(f"{file.read_text()}\npass")[-2] == ("pass", "keyword.control"), file


def test_the_manifest_ties_the_grammar_to_the_files():
    (language,) = CONTRIBUTES["languages"]
    assert (language["id"], language["extensions"]) == (GRAMMAR["language"], [".kiln"])
    configuration = json.loads((EXTENSION / language["configuration"]).read_text())
    assert configuration["comments"] == {"lineComment": "#"}
