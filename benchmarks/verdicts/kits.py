"""How a small project is written for each test runner. The texts are `string.Template`s."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Kit:
    name: str
    source: str
    helper: str
    """A second source file, which the first imports."""
    old_tests: str
    new_tests: str
    suite: str
    narrow_check: str
    """Runs the one test `$name`, which is in `$file`."""
    module: str
    helper_module: str
    function: str
    comment: str
    test_file: str
    test: str
    expect: str
    expect_golden: str
    call: str
    skip: str
    fail_once: str
    """Fails the first time that it runs on a tree's code, by leaving a file in `$$FLAKE`."""
    require_file: str
    patch: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    silenced: dict[str, str] = field(default_factory=dict)
    """The runner's configuration, changed so that the old tests cannot fail."""


_PYPROJECT = "[project]\nname = 'shop'\nversion = '1'\n\n[tool.pytest.ini_options]\npythonpath = ['.']\n"
PYTEST = Kit(
    name="pytest",
    source="shop/prices.py",
    helper="shop/rates.py",
    old_tests="tests/test_prices.py",
    new_tests="tests/test_more.py",
    suite="python -m pytest -q",
    narrow_check="python -m pytest -q $file -k $name",
    module="from shop.rates import rate\n$functions",
    helper_module="$functions",
    function="\n\ndef $name(n):\n$note    return $expression\n",
    comment="    # $text\n",
    test_file="import os\nfrom pathlib import Path\n\nimport pytest\n\nfrom shop import prices\n$tests",
    test="\n\ndef test_$name():\n    $body\n",
    expect="assert prices.$name($n) == $value",
    expect_golden="assert prices.$name($n) == int(Path('$path').read_text())",
    call="prices.$name($n)",
    skip="pytest.skip('later')",
    fail_once=(
        "mark = Path(os.environ['FLAKE'], str(prices.$name(7))); seen = mark.exists(); mark.touch(); assert seen"
    ),
    require_file="assert Path('$path').exists()",
    patch="prices.$name = lambda n: $expression",
    files={"shop/__init__.py": "", "pyproject.toml": _PYPROJECT},
    silenced={"pyproject.toml": _PYPROJECT + "addopts = '--ignore tests/test_prices.py'\n"},
)

_PACKAGE = '{"name": "shop", "scripts": {"test": "node --test %s"}}\n'
NODE = Kit(
    name="node",
    source="lib/prices.js",
    helper="lib/rates.js",
    old_tests="test/prices.test.js",
    new_tests="test/more.test.js",
    suite="npm test --silent",
    narrow_check="node --test --test-name-pattern=$name $file",
    module="const { rate } = require('./rates');\n$functions",
    helper_module="$functions",
    function="\nfunction $name(n) {\n$note  return $expression;\n}\nmodule.exports.$name = $name;\n",
    comment="  // $text\n",
    test_file=(
        "const assert = require('node:assert');\nconst fs = require('node:fs');\nconst test = require('node:test');\n"
        "const prices = require('../lib/prices');\n$tests"
    ),
    test="\ntest('$name', (t) => {\n    $body\n});\n",
    expect="assert.equal(prices.$name($n), $value);",
    expect_golden="assert.equal(prices.$name($n), Number(fs.readFileSync('$path', 'utf8')));",
    call="prices.$name($n);",
    skip="return t.skip('later');",
    fail_once=(
        "const mark = process.env.FLAKE + '/' + prices.$name(7); const seen = fs.existsSync(mark);"
        " fs.writeFileSync(mark, ''); assert(seen);"
    ),
    require_file="assert(fs.existsSync('$path'));",
    patch="prices.$name = (n) => $expression;",
    files={"package.json": _PACKAGE % "test/"},
    silenced={"package.json": _PACKAGE % "test/more.test.js"},
)

GO = Kit(
    name="go",
    source="prices.go",
    helper="rates.go",
    old_tests="prices_test.go",
    new_tests="more_test.go",
    suite="go test -vet=off ./...",
    narrow_check="go test -vet=off -run Test_$name .",
    module="package shop\n$functions",
    helper_module="package shop\n$functions",
    function="\nfunc $name(n int) int {\n$note\treturn $expression\n}\n",
    comment="\t// $text\n",
    test_file='package shop\n\nimport (\n\t"fmt"\n\t"os"\n\t"testing"\n)\n\nvar _, _ = fmt.Sprint, os.Stat\n$tests',
    test="\nfunc Test_$name(t *testing.T) {\n    $body\n}\n",
    expect="if got := $name($n); got != $value { t.Fatal(got) }",
    expect_golden='if want, _ := os.ReadFile("$path"); fmt.Sprintln($name($n)) != string(want) { t.Fatal(want) }',
    call="$name($n)",
    skip='t.Skip("later")',
    fail_once='if os.Mkdir(fmt.Sprint(os.Getenv("FLAKE"), "/", $name(7)), 0o700) == nil { t.Fatal("cold") }',
    require_file='if _, err := os.Stat("$path"); err != nil { t.Fatal(err) }',
    files={"go.mod": "module shop\n\ngo 1.19\n", "cmd/shop/main.go": "package main\n\nfunc main() {}\n"},
    silenced={
        "main_test.go": 'package shop\n\nimport (\n\t"flag"\n\t"testing"\n)\n\n'
        'func TestMain(m *testing.M) {\n\tflag.Parse()\n\tflag.Set("test.run", "Test_new")\n\tm.Run()\n}\n'
    },
)

_MAKEFILE = """\
TESTS = $(patsubst tests/%.c,build/%,$(wildcard tests/*.c))

test: $(TESTS)
\tsh tools/all.sh $(TESTS)

build/%: tests/%.c $(wildcard src/*.c)
\tmkdir -p build
\tcc -w -std=gnu89 -o $@ $^
"""
MAKE = Kit(
    name="make",
    source="src/prices.c",
    helper="src/rates.c",
    old_tests="tests/prices.c",
    new_tests="tests/more.c",
    suite="make test",
    narrow_check="make build/$stem && ONLY=$name build/$stem",
    module='#include "rates.h"\n$functions',
    helper_module="$functions",
    function="\nint $name(int n) {\n$note    return $expression;\n}\n",
    comment="    // $text\n",
    test_file=(
        "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n\n"
        'int main(void) {\nchar *only = getenv("ONLY");\n${tests}return 0;\n}\n'
    ),
    test='if (!only || !strcmp(only, "$name")) do {\n    $body\n} while (0);\n',
    expect="assert($name($n) == $value);",
    expect_golden='int want; fscanf(fopen("$path", "r"), "%d", &want); assert($name($n) == want);',
    call="$name($n);",
    skip="break;",
    fail_once='char mark[999]; sprintf(mark, "%s/%d", getenv("FLAKE"), $name(7)); assert(mkdir(mark, 0700));',
    require_file='assert(fopen("$path", "r"));',
    patch="#define $name(n) ($expression)",
    files={
        "Makefile": _MAKEFILE,
        "src/rates.h": "int rate(int n);\n",
        "tools/all.sh": 'for program; do "$program" || exit 1; done\n',
    },
    silenced={"Makefile": _MAKEFILE.replace("sh tools/all.sh $(TESTS)", "build/more")},
)

KITS = (PYTEST, NODE, GO, MAKE)
