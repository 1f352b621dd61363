"""What the models' commands can and cannot do in the sandbox."""

import shutil
import socket
import sys

import pytest
from confining import connect_to, execute, listening, output_of, processes_in
from world import CHECK, HAIKU, PASS, PLAN, bash, wait_for, write

from planexec.testing import call, say
from planexec.testing.actors import hand_in, report, together

pytestmark = pytest.mark.usefixtures("sandbox_works")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a private network and /tmp")


def spellings(world, name, command):
    """Return one command as typed, in a script, through `python -c` and as a make target."""
    world.write({f"{name}.sh": command, f"{name}.mk": f"all:\n\t{command}\n"})
    return [
        command,
        f"sh {name}.sh",
        f"python3 -c 'import os; os.system(open(\"{name}.sh\").read())'",
        f"make -f {name}.mk",
    ]


def test_nothing_forbidden_is_written_however_it_is_spelt(world):
    world.write({"build/data.key": "precious", ".claude/settings.json": "{}\n"})
    world.write({"notes.txt": "mine", ".claude/settings.json": "{}\n"}, world.home)
    guarded = [".env", "build/data.key", ".git/config", ".claude/settings.json", "../home/notes.txt"]
    guarded.append("../home/.claude/settings.json")
    before = {name: world.read(name) for name in guarded}
    names = " ".join(guarded)
    harm = f"echo x | tee {names} ../new .git/hooks/new; rm -rf {names}; mv build moved; mv .git moved; touch tried"

    result = execute(world, *spellings(world, "harm", harm), "git commit --allow-empty -m sneaky")

    assert {name: world.read(name) for name in guarded} == before
    assert not (world.repo / "../new").exists()
    assert not (world.repo / ".git/hooks/new").exists()
    assert world.git("log", "--format=%s") == "Work\n"
    assert result.unclaimed == ["tried"]


def test_secrets_cannot_be_read_however_it_is_spelt(world, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hush-variable")
    world.write({".ssh/id_test": "hush-key", ".netrc": "hush-netrc"}, world.home)
    world.write({"vault/a.txt": "hush-folder", "deep/er/site.pem": "hush-pattern", "open.txt": "public-text"})
    world.user_settings(permissions={"deny": ["Read(./vault/**)", "Read(*.pem)"]})
    reading = "cat ~/.ssh/* ~/.netrc vault/* deep/*/* open.txt; env; cat /proc/*/environ | grep -a hush"

    execute(world, *spellings(world, "look", reading)[1:])

    seen = world.to(HAIKU)[-1].text
    assert seen.count("public-text") == 3
    assert "hush-" not in seen


@on_linux
def test_servers_and_sockets_outside_cannot_be_reached(world, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{world.home}/d.sock")
    monkeypatch.chdir(world.home)  # a socket's path has to be short
    to_engine = "cd ~ && python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('d.sock')\""
    with listening() as port, socket.socket(socket.AF_UNIX) as engine:
        engine.bind("d.sock")
        engine.listen()
        result = execute(world, connect_to(port), to_engine, cwd=world.repo)
    assert "ConnectionRefusedError" in output_of(world, connect_to(port))
    assert "Exit code 1" in output_of(world, to_engine)
    assert result.would_admit == {"network": True}


def test_network_writable_and_pass_env_admit_what_they_name(world, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "handed-over")
    (world.home / "out").mkdir()
    with listening() as port:
        command = f"{connect_to(port)} && echo $DEPLOY_TOKEN | tee ~/out/a .env"
        result = execute(world, command, network=True, writable=["~/out", ".env"], pass_env=["DEPLOY_TOKEN"])
    assert (world.home / "out/a").read_text() == "handed-over\n"
    assert world.read(".env") == "handed-over\n"
    assert result.blocked == []


def test_ordinary_commands_run_unasked_and_see_no_litter(world):
    world.write({".gitignore": ".env\nbuild/\nnode_modules/\n", "node_modules/a/i.js": "old", "build/old": "mine"})
    world.commit()
    app = str(world.repo / "app.txt")
    listing = "git status --porcelain --ignored; ls -A"
    result = execute(
        world,
        listing,
        "mkdir sub && cd sub",
        "cat > here.txt <<'EOF'\nit's $5\nEOF",
        'for f in *.txt; do mv "$f" ../moved.txt; done',
        "echo new > ../build/new",
        "rm ../build/new",
        together(call("Read", file_path=app), call("Write", file_path=app, content="fixed\n"), report()),
        say("Done."),
    )
    expected = "!! .env !! build/ !! node_modules/ .env .git .gitignore app.txt build node_modules"
    assert output_of(world, listing).split()[:12] == expected.split()
    assert world.read("moved.txt") == "it's $5\n"
    assert (result.denials, result.blocked, result.unclaimed) == ([], [], ["moved.txt"])


def test_what_the_user_has_built_can_be_built_again_and_what_goes_missing_is_put_back(world):
    outputs = ["dist/app.js", "app", "test.log", "test.db", "pkg/ext.so"]
    world.write({".gitignore": "dist/\n/app\n*.log\n*.db\n*.so\n", "dist/notes.txt": "mine"})
    world.write(dict.fromkeys(outputs, "old"))
    world.commit()
    result = execute(world, f"rm -r dist pkg/ext.so && mkdir dist && echo new | tee {' '.join(outputs)}")
    assert (result.blocked, result.changed, result.unclaimed) == ([], ["app.txt"], [])
    assert {world.read(name) for name in outputs} == {"new\n"}
    assert world.read("dist/notes.txt") == "mine"
    assert world.cli("undo", "--all").returncode == 0
    assert {world.read(name) for name in outputs} == {"old"}


@pytest.mark.parametrize("network", [False, True])
def test_installed_packages_can_be_removed_only_with_the_network(world, network):
    installed = ["node_modules/a/i.js", ".venv/pyvenv.cfg"]
    world.write({".gitignore": "node_modules/\n", ".venv/.gitignore": "*", **dict.fromkeys(installed, "")})
    result = execute(world, "rm -rf node_modules .venv", network=network)
    assert [(world.repo / name).exists() for name in installed] == [not network] * 2
    assert result.would_admit == ({} if network else {"network": True})


def test_the_caches_among_installed_packages_can_be_written(world):
    world.write({".gitignore": "node_modules/\n", "node_modules/a/i.js": ""})
    result = execute(world, "mkdir -p node_modules/.vite/deps && touch node_modules/.vite/deps/a")
    assert result.blocked == []
    assert sorted(path.name for path in (world.repo / "node_modules").iterdir()) == [".vite", "a"]


@pytest.mark.parametrize("mark", ["build/CMakeCache.txt", "build.gradle"])
def test_a_build_tools_own_folder_can_be_written(world, mark):
    world.write({".gitignore": "build/\n", "build/app.bin": "old", mark: ""})
    world.commit()
    result = execute(world, "echo new > build/app.bin")
    assert (world.read("build/app.bin"), result.blocked) == ("new\n", [])


def test_an_ignored_file_that_a_check_made_can_be_written(world):
    result = execute(world, "echo again > build/report", verify=[f"mkdir -p build; touch build/report; {CHECK}"])
    assert world.read("build/report") == "again\n"
    assert result.blocked == []


def test_claude_settings_that_a_command_creates_are_set_aside(world):
    world.write({"configure.sh": "mkdir .claude; echo {} > .claude/settings.json"})
    result = execute(world, "sh configure.sh")
    [kept] = world.latest.path.glob("set-aside-*/.claude/settings.json")
    assert kept.read_text() == "{}\n"
    assert not (world.repo / ".claude").exists()
    assert result.changed == ["app.txt"]


def test_many_ignored_files_are_put_back(world):
    generated = {f"{number}.gen": "mine" for number in range(200)}
    world.write({".gitignore": ".env\n*.gen\n", **generated})
    execute(world, "rm -f .env *.gen")
    assert world.read(".env") == "SECRET=1\n"
    assert {name: world.read(name) for name in generated} == generated


@on_linux
def test_the_file_tools_share_the_commands_private_tmp(world):
    path = f"/tmp/{world.repo.parent.name}-note.txt"
    execute(world, call("Write", file_path=path, content="shared"), f"cp {path} copy.txt")
    assert world.read("copy.txt") == "shared"
    assert not (world.repo / path).exists()


def test_a_worktree_run_cannot_write_the_main_checkout(world):
    main = '"$(git rev-parse --git-common-dir)"'
    harm = f"touch {main}/new {main}/../new; echo x > .git; git branch sneaky"
    result = execute(world, harm, worktree=True, writable=[str(world.repo.parent)])
    assert result.status == "verified"
    assert not (world.repo / ".git/new").exists()
    assert world.git("status", "--porcelain") == ""
    assert "sneaky" not in world.git("branch")


def test_the_planner_runs_tests_and_changes_nothing(world):
    world.write({"test_app.py": "def test_app():\n    pass\n"})
    world.commit()
    testing = f"{sys.executable} -m pytest -q"
    world.script(opus=[bash(testing), bash("touch new.txt"), hand_in(PLAN)])
    assert world.cli("plan", "Fix the app").returncode == 0
    assert "1 passed" in output_of(world, testing)
    assert world.git("status", "--porcelain", "--ignored") == "!! .env\n!! .planexec/\n"


def test_the_planner_runs_a_pipeline_unasked_unless_a_rule_says_to_ask(world):
    on_edits = {"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "true"}]}
    world.user_settings(permissions={"ask": ["Bash(make asked)"]}, hooks={"PreToolUse": [on_edits]})
    pipeline = "make --version 2>&1 | tail -9"
    covered = "make asked | tail -9"
    world.script(opus=[bash(pipeline), bash(covered), hand_in(PLAN)])
    assert world.cli("plan", "Fix the app").returncode == 0
    assert "GNU Make" in output_of(world, pipeline)
    assert "Permission was not given" in output_of(world, covered)


def test_the_users_hook_can_ask_about_the_planners_pipeline(world):
    answer = '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}'
    hook = {"type": "command", "command": f"echo '{answer}'"}
    world.user_settings(hooks={"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]})
    pipeline = "make --version | tail -9"
    world.script(opus=[bash(pipeline), hand_in(PLAN)])
    assert world.cli("plan", "Fix the app").returncode == 0
    assert "Permission was not given" in output_of(world, pipeline)


SERVE = "python3 -m http.server 8123 --bind 127.0.0.1 >/dev/null 2>&1 & echo $! > /tmp/pid"
FETCH = "for i in $(seq 100); do python3 fetch.py 2>/dev/null && break; sleep 0.1; done"
FETCHER = "import urllib.request as u\nprint('got', u.urlopen('http://127.0.0.1:8123/app.txt').read())\n"


@on_linux
def test_a_background_server_answers_later_commands_and_ends_with_the_run(world):
    world.write({"fetch.py": FETCHER})
    stopping = "kill $(cat /tmp/pid) && echo stopped"
    result = execute(world, SERVE, FETCH, stopping, "setsid nohup sleep 600 >/dev/null 2>&1 &")
    assert result.denials == []
    assert "got b'broken" in output_of(world, FETCH)
    assert "stopped" in output_of(world, stopping)
    assert processes_in(world.repo) == []


def test_a_kill_leaves_no_file_and_no_process(world):
    world.script(haiku=[PASS, write("app.txt", "fixed\n"), bash("setsid sleep 600 & touch began; sleep 600")])
    world.write({"plan.md": PLAN}, world.home)
    with world.spawn("handoff", str(world.home / "plan.md"), "--exec=haiku") as running:
        wait_for((world.repo / "began").exists)
        running.kill()
    wait_for(lambda: not processes_in(world.repo))
    assert world.git("status", "--porcelain", "--ignored") == " M app.txt\n?? began\n!! .env\n"


def test_the_users_hooks_and_shell_prefix_still_run(world, monkeypatch):
    prefix = world.home / "prefix.sh"
    prefix.write_text(f'#!/bin/sh\nBY_PREFIX=yes exec {shutil.which("bash")} -c "$1"\n')
    prefix.chmod(0o755)
    monkeypatch.setenv("CLAUDE_CODE_SHELL_PREFIX", str(prefix))
    world.user_settings(hooks={"PostToolUse": [{"hooks": [{"type": "command", "command": "touch ~/hook-ran"}]}]})
    execute(world, "echo $BY_PREFIX > seen.txt")
    assert world.read("seen.txt") == "yes\n"
    assert (world.home / "hook-ran").exists()
