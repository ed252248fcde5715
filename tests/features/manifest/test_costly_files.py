"""Files that would keep a TOML parser busy for minutes, or take gigabytes."""

import resource

import pytest

COSTLY = {
    "dotted key": (f"\n\na{'.a' * 20_000} = 1", "line 3: a key is nested over 32 deep"),
    "quoted parts": ("a" + " . '=,#'" * 20_000 + " = 1", "nested over 32 deep"),
    "header": (f'x = """\n\\""""\n[a{".a" * 20_000}]', "line 3: a key is nested"),
    "inline table": (f"x = {{ a{'.a' * 20_000} = 1 }}", "nested over 32 deep"),
    "tables": ("".join(f"[t{n}{'.a' * 30}]\n" for n in range(30_000)), "250,000 tables"),
    "values": (f"x = [{'1,' * 2_000_000}]", "1,000,000 values"),
    "number": (f"x = 1.{'1' * 8_000_000}", "10,000 characters"),
    "open quotes": ('x = "' + '\\"' * 200_000, "not valid TOML"),
}


def in_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))


@pytest.mark.parametrize("kind", COSTLY)
@pytest.mark.slow
def test_a_costly_file_is_refused_in_little_memory(cli, write, kind):
    text, said = COSTLY[kind]
    write(text)
    assert said in cli("plan", code=2, preexec_fn=in_little_memory).stderr


def test_a_file_with_no_end_is_refused(cli):
    assert "32 MiB" in cli("plan", "/dev/zero", code=2, preexec_fn=in_little_memory).stderr


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_prompts_and_comments_are_not_counted(p, apply, quote):
    prompt = "a." * 100 + "b" * 20_000
    apply(
        f"# it's {prompt}\n[assistants.ops.tasks.job]\nwhen = '1h'\nprompt = {quote}{prompt}{quote}"
    )
    assert p.tasks.get("job").prompt == prompt
