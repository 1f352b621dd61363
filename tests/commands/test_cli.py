"""The command line's contract: exit codes, JSON, and what it refuses."""

import json
import subprocess
import sys

import pytest
from world import CHECK, HAIKU, OPUS, PLAN, bash, write

from planexec.testing.actors import hand_in

RUN = ("run", "Fix the app", "--exec", "haiku", "--verify", CHECK, "--yes")


@pytest.mark.parametrize(
    ("files", "words", "message"),
    [
        ({}, ("run", "  ", "--yes"), "task is empty"),
        ({}, ("run", "--yes"), "Give the task once"),
        ({}, ("run", "x"), "--yes"),
        ({}, ("run", "x", "--yes", "--exec", "hiaku"), "Did you mean haiku?"),
        ({}, ("run", "x", "--yes", "--plan", "opusplan"), "--plan opus --exec sonnet"),
        ({}, ("run", "x", "--yes", "--preset", "thrify"), "Did you mean thrifty?"),
        ({}, ("run", "x", "--yes", "--via", "teleport"), "auto, switch, handoff or stay"),
        ({}, ("run", "x", "--yes", "--verify", "no-such-program -q"), "no-such-program is not on PATH"),
        ({}, ("run", "x", "--exce", "haiku"), "No such option"),
        ({"pyproject.toml": "[tool.planexec\n"}, ("run", "x", "--yes"), "not valid TOML"),
        ({}, ("handoff", "absent.md"), "Cannot read"),
        ({"p.md": "\n\n"}, ("handoff", "p.md"), "is empty"),
        ({"p.md": b"\x89PNG\0\0"}, ("handoff", "p.md"), "not UTF-8"),
        ({"p.md": "x" * 2_000_001}, ("check", "--static", "p.md"), "2 MB"),
        ({"p.md": PLAN}, ("handoff", "p.md", "--steps", "3-5"), "plan of 1 steps"),
        ({}, ("resume",), "no runs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_makes_no_request(world, files, words, message):
    world.write(files)
    code, result = world.json(*words)
    assert (code, result["status"], world.api.exchanges) == (2, "invalid", [])
    assert message in result["error"]


def test_a_run_and_its_history(world):
    world.write({"notes.txt": "the user's own\n"})
    hostile = PLAN + "\n<script>alert(1)</script>\n"
    world.script(opus=[hand_in(hostile)], haiku=[write("app.txt", "fixed </pre><img src=x>\n")])
    done = world.cli(*RUN[:1], "-", *RUN[2:], "--json", stdin="Fix the app\r\n")
    result = json.loads(done.stdout)
    assert list(result)[:10] == [
        "run",
        "status",
        "via",
        "plan",
        "usd",
        "phases",
        "changed",
        "findings",
        "questions",
        "error",
    ]
    assert (done.returncode, result["phases"][0]["models"], result["task"]) == (0, [OPUS], "Fix the app")
    assert f"execute on {HAIKU}" in done.stderr and "\x1b" not in done.stderr

    assert world.json("show")[1] == result
    assert "the split saved" in world.cli("show").stdout
    diff = world.cli("show", "--diff").stdout
    assert "-broken\n+fixed" in diff and "notes.txt" not in diff
    assert world.cli("show", "--html", str(page := world.home / "run.html")).returncode == 0
    assert "&lt;script&gt;" in page.read_text() and "<img" not in page.read_text() and ">switch<" in page.read_text()

    assert [run["run"] for run in world.json("runs")[1]["runs"]] == [result["run"]]
    [pair] = world.json("stats")[1]["pairs"]
    assert (pair["runs"], pair["first_try"], pair["usd_per_verified"]) == (1, 1, result["usd"])
    assert [entry["model"] for entry in world.json("policy", "log", "--at", "2100-01-01 00:00")[1]["entries"]] == [
        HAIKU
    ]
    assert world.json("resume")[1]["status"] == "invalid"
    completing = {"_PLANEXEC_COMPLETE": "complete_bash", "COMP_WORDS": "planexec show 2", "COMP_CWORD": "2"}
    assert world.cli(**completing).stdout.split() == [result["run"]]


def test_undo_brings_back_every_byte_and_mode_and_can_be_taken_back(world):
    mine = {"app.txt": b"broken, and my edit\r\n", "new/key.pem": b"\0\xffmine"}
    world.write(mine)
    (world.repo / "new/key.pem").chmod(0o600)
    world.git("add", "app.txt")
    world.script(haiku=[bash("rm -r new app.txt"), write("app.txt", "fixed\n"), write("made/by.txt", "run")])
    assert world.run().changed == ["app.txt", "made/by.txt", "new/key.pem"]
    index = (world.repo / ".git/index").read_bytes()

    world.write({"app.txt": "fixed, and edited since\n"})
    code, refusal = world.json("undo")
    assert code == 1 and "app.txt" in refusal["error"] and (world.repo / "made/by.txt").exists()
    world.write({"app.txt": "fixed\n"})
    assert world.cli("undo").returncode == 0
    assert {name: (world.repo / name).read_bytes() for name in mine} == mine
    assert (world.repo / "new/key.pem").stat().st_mode & 0o777 == 0o600 and not (world.repo / "made").exists()

    assert world.cli("undo").returncode == 0
    assert (world.read("app.txt"), world.read("made/by.txt")) == ("fixed\n", "run")
    assert (world.repo / ".git/index").read_bytes() == index and not (world.repo / "new").exists()


def test_static_check_takes_several_plans(world):
    world.write({"good.md": PLAN, "typo.md": "1. Edit `apq.txt`\n"})
    lenient = world.cli("check", "--static", "good.md", "typo.md")
    assert (
        lenient.returncode == 0
        and "typo.md:1: warning: apq.txt does not exist; did you mean app.txt?" in lenient.stdout
    )
    assert world.cli("check", "--static", "--strict", "good.md", "typo.md").returncode == 3


def test_quote_and_doctor_make_no_request(world):
    world.write({"p.md": PLAN})
    code, result = world.json("quote", "p.md", "--context", "300k", "--exec", "sonnet")
    assert (code, [e["route"] for e in result["quote"]["estimates"]]) == (0, ["stay", "switch", "handoff"])
    assert result["quote"]["estimates"][1]["one_off_usd"] == pytest.approx(0.75)

    world.user_settings(availableModels=["opus"], env={"CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"})
    doctor = world.cli("doctor")
    assert doctor.returncode == 4 and f"opus is {OPUS}" in doctor.stdout
    assert "excludes sonnet" in doctor.stdout and "SUBAGENT_MODEL_FORCE" in doctor.stdout
    assert world.api.exchanges == []


def test_init_keeps_every_byte_and_presets_names_the_sources(world):
    original = b"\xef\xbb\xbf# caf\xc3\xa9\r\n[project]\r\nname = 'x'  # mine\r\ndependencies = ['pytest']"
    world.write({"pyproject.toml": original})
    assert world.cli("init").returncode == 0
    written = (world.repo / "pyproject.toml").read_bytes()
    assert written.startswith(original) and b"\n" not in written.replace(b"\r\n", b"")
    assert world.cli("init").returncode == 0 and (world.repo / "pyproject.toml").read_bytes() == written

    shown = world.json("presets", PLANEXEC_EXEC="haiku")[1]["settings"]
    assert shown["verify"] == {"value": ["pytest -q"], "source": str(world.repo / "pyproject.toml")}
    assert (shown["exec"]["source"], shown["via"]["source"]) == ("PLANEXEC_EXEC", "default")


def test_init_without_a_pyproject(world):
    world.write({"package.json": {"scripts": {"test": "node --test"}}})
    assert '"npm test"' in world.json("init")[1]["added"] and "[tool" not in world.read("planexec.toml")


@pytest.mark.parametrize("words", [["--help"], ["presets"], ["runs"], ["check", "--static", "p.md"]])
def test_light_commands_never_import_the_sdk(world, words):
    world.write({"p.md": PLAN})
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "planexec", *words], capture_output=True, text=True
    )
    assert done.returncode == 0 and "typer" in done.stderr and "claude_agent_sdk" not in done.stderr


def test_the_demo(world):
    done = world.cli("demo")
    assert done.returncode == 0 and "scripted" in done.stderr and "failed (exit 1)" in done.stderr
    assert "verified" in done.stdout and world.api.exchanges == []
