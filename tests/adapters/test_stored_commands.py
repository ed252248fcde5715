"""A stored command runs the same whoever ticks, and no key leaks into it or into the state."""

import json
import os

import pytest

from pactive_core import InvalidValue
from support.agents import program
from support.secrets import TOKEN, all_bytes
from support.turns import bind_shell

KEY = "sk-test-0123456789abcdef"


def test_a_command_gets_the_basics_of_the_moment_of_binding_and_nothing_else(cli, root, tmp_path):
    basics = {"USER": "ann", "XDG_CONFIG_HOME": "/c", "LC_TIME": "C", "CODEX_HOME": "/codex"}
    others = {"OPENAI_API_KEY": KEY, "XDG_ACTIVATION_TOKEN": KEY, "EDITOR": "vi"}
    cli("assistant", "add", "运维", "--confirm")
    cli("assistant", "bind", "运维", "--command", "env", "--confirm", env=basics | others)
    cli("schedule", "go", "--when", "now", "--assistant", "运维")

    crons = {"PATH": "/nowhere", "HOME": "/", "LC_ALL": "C", "USER": "cron", "GH_TOKEN": KEY}
    cli("tick", env=crons, cwd="/")

    [run] = cli.json("runs")
    assert dict(line.split("=", 1) for line in run["answer"].splitlines()) == {
        **basics,
        **{
            name: cli.env[name]
            for name in ("PATH", "HOME", "LANG", "TZ", "TMPDIR")
            if name in cli.env
        },
        "PACTIVE_STATE_DIR": str(root.resolve()),
        "PACTIVE_PARENT_STATE_DIR": str(root.resolve()),
        "PACTIVE_ASSISTANT": "运维",
        "PACTIVE_RUN_ID": run["id"],
    }
    assert KEY.encode() not in all_bytes(root)


def test_a_command_is_split_once_and_runs_in_the_folder_of_binding(p, tmp_path, monkeypatch):
    argv = program(
        tmp_path, "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]]))"
    )
    monkeypatch.chdir(tmp_path)
    command = f"'{argv[0]}' -S agent.py 'two words' $HOME * >out"
    bound = p.assistants.bind("default", command=command, confirm=True)
    monkeypatch.chdir("/")

    run = p.tasks.run(p.tasks.schedule("go", "now").id)

    assert json.loads(run.answer) == [str(tmp_path.resolve()), "two words", "$HOME", "*", ">out"]
    assert any("without a shell" in warning for warning in bound.warnings)


def test_bind_names_the_keys_and_proxies_that_it_withholds(p, tmp_path, monkeypatch):
    withheld = ["ANTHROPIC_API_KEY", "GH_TOKEN", "APP_SECRET", "PGPASSWORD", "https_proxy"]
    for name in (*withheld, "GIVEN_API_KEY", "KEYBOARD"):
        monkeypatch.setenv(name, KEY)
    (tmp_path / "env").write_text(f"GIVEN_API_KEY={KEY}\n")

    [warning] = bind_shell(p, tmp_path, "true", env_file=tmp_path / "env").warnings

    assert f": {', '.join(sorted(withheld))}." in warning
    assert KEY not in warning


def test_the_env_file_is_read_at_each_start(p, tmp_path):
    file = tmp_path / "env"
    file.write_text("MODEL=small\n")
    bind_shell(p, tmp_path, "echo $MODEL", env_file=file)
    task = p.tasks.schedule("go", "every 1h")

    assert p.tasks.run(task.id).answer == "small"
    file.write_text("MODEL=large\n")
    assert p.tasks.run(task.id).answer == "large"


def test_a_run_waits_while_its_env_file_is_missing(p, tmp_path):
    file = tmp_path / "env"
    file.write_text("MODEL=small\n")
    bind_shell(p, tmp_path, "echo $MODEL", env_file=file)
    file.rename(tmp_path / "away")

    run = p.tasks.run(p.tasks.schedule("go", "now").id)
    assert (run.state, run.reason) == ("waiting", "unreachable")

    (tmp_path / "away").rename(file)
    p.tick()
    assert p.runs.get(run.id).answer == "small"


@pytest.mark.parametrize(
    "script",
    [
        'echo "key: $MY_API_KEY"',
        'echo "key: $MY_API_KEY" >&2; exit 1',
        'echo "key: $MY_API_KEY"; seq 100000',
    ],
    ids=["answer", "error", "long answer"],
)
def test_a_key_that_the_command_prints_is_stored_nowhere(turn, root, tmp_path, script):
    (tmp_path / "env").write_text(f"MY_API_KEY={KEY}\n")

    run = turn(script, env_file=tmp_path / "env")

    assert (run.answer or run.detail).splitlines()[0] == "key: [MY_API_KEY]"
    assert KEY.encode() not in all_bytes(root)


def test_an_env_file_cannot_unmark_an_agent(turn, tmp_path):
    (tmp_path / "env").write_text("PACTIVE_RUN_ID=\n")

    run = turn("echo $PACTIVE_RUN_ID", env_file=tmp_path / "env")

    assert run.answer == run.id


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b"\xef\xbb\xbfV=a\r\nW=b\r\n", "a"),
        (b"# note\n\nexport V = 'a b'  # note", "a b"),
        (b'V="one\ntwo"\n', "one\ntwo"),
        (b"V=a#b=c==\n", "a#b=c=="),
        (b"V=pa$$word${HOME}\n", "pa$$word${HOME}"),
        ("V=模型  \n".encode(), "模型"),
    ],
)
def test_an_env_file_is_read_as_people_write_it(turn, tmp_path, content, value):
    (tmp_path / "env").write_bytes(content)

    assert turn('printf "<%s>" "$V"', env_file=tmp_path / "env").answer == f"<{value}>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"A=1\n\n{KEY}\n".encode(), "line 3 "),
        (f"A=1\nMY_KEY: {KEY}\n".encode(), "line 2 "),
        (f'MY_KEY="{KEY}\n'.encode(), "line 1 "),
        (f"MY_KEY={KEY}\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_env_file_is_refused_by_line_without_showing_it(p, root, tmp_path, content, cause):
    (tmp_path / "env").write_bytes(content)

    with pytest.raises(InvalidValue, match=cause) as refusal:
        bind_shell(p, tmp_path, "true", env_file=tmp_path / "env")

    assert KEY not in str(refusal.value)
    assert not root.exists()


@pytest.mark.parametrize(
    "command",
    ["", "claude 'open", "MODEL=x claude", f"env MY_API_KEY={KEY} claude", ["claude", "\udcff"]],
    ids=ascii,
)
def test_a_command_that_cannot_work_or_holds_a_key_is_refused(p, root, command):
    with pytest.raises(InvalidValue):
        p.assistants.bind("default", command=command, confirm=True)

    assert not root.exists()


def test_a_variable_that_is_not_utf8_is_refused_by_name(p, monkeypatch):
    monkeypatch.setenv("XDG_DATA_DIRS", os.fsdecode(b"/caf\xe9"))

    with pytest.raises(InvalidValue, match="XDG_DATA_DIRS"):
        p.assistants.bind("default", command="true", confirm=True)


@pytest.mark.parametrize(
    "command",
    [
        "curl -H 'Authorization: Bearer abc' https://ci.example",
        "curl -H 'X-Api-Key: abc' https://ci.example",
        "curl https://me:pw@ci.example",
        "curl -s -u me:pw https://ci.example",
        "agent --api-key abc",
        "psql --password=abc",
        "sh -c 'agent --token abc | tee log'",
        "sh -c 'DB_PASS=abc agent'",
        f"agent {KEY}",
        "curl -H 'Accept: a; b' -sume:pw https://ci.example",
        "sh -c 'date; curl -s $URL -u me:pw'",
        "psql 'host=db password=abc'",
        f"curl -H 'Authorization: {TOKEN}' https://ci.example",
        f"curl -H 'Cookie: session={TOKEN}' https://ci.example",
        f"env WEATHER={TOKEN} agent",
        f"apprise pover://{TOKEN}@{TOKEN}",
        f"apprise slack://T1JJ3T3L2/A1BRTD4JD/{TOKEN}",
        f"apprise -b hi rare://{TOKEN}",
        "apprise wecombot://3f2b8c1e-9d4a-4b7e-8a1c-2e5f6a7b8c9d",
    ],
)
def test_a_command_with_a_login_in_it_is_refused(p, root, command):
    with pytest.raises(InvalidValue, match="would be stored") as refusal:
        p.assistants.bind("default", command=command, confirm=True)

    assert "--env-file" in str(refusal.value)
    assert not root.exists()


@pytest.mark.parametrize(
    "command",
    [
        "psql --no-password app",
        "psql --password -h db",
        "docker login --password-stdin",
        "agent --token-file /run/token --max-tokens 100",
        """sh -c 'curl -H "Authorization: Bearer $TOKEN" -u "me:$PW" https://me:$PW@ci.example'""",
        """sh -c 'agent --api-key "$KEY"'""",
        "env SECRET_STORE=production FIRST_PASS=1 agent",
        "git fetch ssh://git@host:22/app",
        "sh -c 'curl -s $URL >log; date -u +%H:%M'",
        "docker run -u 1000:1000 curlimages/curl -s localhost",
        "make IMAGE=acme/app:3f2b8c1e9d4a SSH_KEY=id_ed25519",
        "grep -c 'x-csrf-token: missing' app.log",
        "python -c 'token = get_token(); login(password=settings.PASSWORD)'",
        """sh -c "agent --token '$TOKEN'; psql --password | cat; psql --password && date" """,
    ],
)
def test_a_command_that_only_speaks_of_a_login_is_taken(p, command):
    assert p.assistants.bind("default", command=command, confirm=True).target


def test_a_command_gets_the_shells_harmless_settings_and_bind_names_the_rest(
    p, tmp_path, monkeypatch
):
    passed = {"ANTHROPIC_MODEL": "opus", "CLAUDE_CODE_USE_BEDROCK": "1", "TZ": "Asia/Tokyo"}
    passed |= {"AWS_PROFILE": "work", "AWS_REGION": "eu-west-1", "SHELL": "/bin/zsh"}
    passed |= {"NODE_EXTRA_CA_CERTS": "/ca.pem", "SSL_CERT_FILE": "/ca.pem", "TMPDIR": "/tmp"}
    named = {"AWS_ACCESS_KEY_ID": "id", "KUBECONFIG": "/k", "SSH_AUTH_SOCK": "/tmp/agent.1"}
    for name, value in (passed | named).items():
        monkeypatch.setenv(name, value)

    [warning] = p.assistants.bind("default", command="env", confirm=True).warnings
    answer = p.tasks.run(p.tasks.schedule("go", "now").id).answer

    got = dict(line.split("=", 1) for line in answer.splitlines())
    assert {name: got[name] for name in passed | named if name in got} == passed
    assert f": {', '.join(named)}." in warning


def test_a_temporary_folder_that_has_gone_is_not_passed_on(p, tmp_path, monkeypatch):
    (tmp_path / "login").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "login"))
    bind_shell(p, tmp_path, "echo ${TMPDIR:-unset}")
    (tmp_path / "login").rmdir()

    assert p.tasks.run(p.tasks.schedule("go", "now").id).answer == "unset"


def test_bind_and_doctor_name_the_lines_that_expect_a_shell(p, tmp_path):
    lines = ["# tools", "PATH=$HOME/bin:$PATH", "DB_PASS=pa$word", "PS='$HOME'", "CONF=~/conf"]
    lines += ['API_KEY="$(pass show key)"', "SSH_AUTH_SOCK=/tmp/ssh-gone/agent.1"]
    (file := tmp_path / "env").write_text("\n".join(lines))

    bound = p.assistants.bind("default", command="/bin/cat", env_file=file, confirm=True)

    assert [warning.split()[1] for warning in bound.warnings] == ["2", "5", "6", "7"]
    assert "Write PATH in full" in bound.warnings[0]
    found = [each.detail for each in p.doctor().findings if each.reason == "env-file"]
    assert found == [*bound.warnings]


def test_doctor_reads_the_env_files_of_all_stored_commands(p, tmp_path):
    files = [tmp_path / name for name in ("check", "notify", "reply")]
    for file in files:
        file.write_text("A=1\n")
    p.tasks.schedule("x", "1h", check="true", env_file=files[0], confirm=True)
    p.notify.set("true", env_file=files[1], confirm=True)
    p.sources.add("chat", reply="true", env_file=files[2], confirm=True)
    for file in files:
        file.write_text("PATH=$HOME/bin:$PATH\n")

    assert [each.reason for each in p.doctor().findings].count("env-file") == len(files)


def test_a_plan_names_such_a_line_for_a_host_too(p, tmp_path, monkeypatch):
    (tmp_path / "pi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "env").write_text("CONF=$HOME/conf\n")
    (file := tmp_path / "pactive.toml").write_text(
        'assistants.a.target = {host="pi", envFile="env"}'
    )

    assert any("line 1 of the env file" in warning for warning in p.plan(file).warnings)


def test_an_env_file_is_passed_on_as_utf8_in_an_ascii_locale(p, cli, tmp_path):
    (file := tmp_path / "env").write_text("CITY=Zürich\n", encoding="utf-8")
    bind_shell(p, tmp_path, "echo $CITY", env_file=file)
    cli("schedule", "go", "--when", "now")

    cli("tick", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})

    assert [run["answer"] for run in cli.json("runs")] == ["Zürich"]
