import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from surefoot.cli.hook import command
from surefoot.guard.deny import denied_rule

RULES = ["terraform apply", "terraform destroy", "git push --force", "rm -rf"]


def event(script, tool="Bash"):
    return json.dumps({"tool_name": tool, "tool_input": {"command": script}})


def hook(stdin):
    return CliRunner().invoke(command, input=stdin)


@pytest.mark.parametrize(
    "script",
    [
        "terraform apply -auto-approve",
        "cd infra && terraform destroy",
        "true; terraform\tapply | tee log &",
        'echo "$(terraform apply)"',
        "echo `terraform apply`",
        "cat <(terraform apply)",
        "cat <<EOF\n$(terraform apply)\nEOF",
        "if true; then for d in a b; do (terraform apply); done; fi",
        "TF_LOG=1 terraform apply",
        "sudo -u ops env -i A=1 timeout 5m /usr/bin/terraform apply",
        "ls | xargs -I {} terraform -chdir={} apply",
        "find . -exec terraform apply \\;",
        "terraform -chdir=x apply",
        "terraform -chdir x apply",
        "terraform \\\n  apply",
        "terraform >log apply",
        "'terra'form \"ap\"ply",
        "\\terraform $'apply'",
        "$(which terraform) apply",
        "bash -c 'terraform apply'",
        "sudo sh -ec \"cd x; bash -c 'terraform apply'\"",
        "eval 'terraform apply'",
        "su ops -c 'terraform apply'",
        "ssh host terraform apply",
        "echo 'terraform apply' | sh",
        "bash <<'EOF'\nterraform apply\nEOF",
        "cat <<'EOF' | bash\nterraform apply\nEOF",
        "bash <<< 'terraform apply'",
        "terraform apply; fi (",
        "git -C repo push origin main --force",
        "rm -f -r build",
        'sh -c "echo \\"a\\" \\$(terraform apply)"',
    ],
)
def test_a_denied_command_is_found(script):
    assert denied_rule(script, RULES)


@pytest.mark.parametrize(
    "script",
    [
        "terraform plan -out apply",
        "terraform fmt && echo apply",
        "echo terraform apply",
        "sudo grep 'terraform apply' notes",
        'git commit -m "Run terraform apply; then rest"',
        "echo '$(terraform apply)'",
        "cat > notes <<'EOF'\nterraform apply\nEOF",
        "ls # terraform apply",
        "bash -c 'echo terraform apply'",
        "bash notes.sh 'terraform apply'",
        "my-terraform apply",
        "git push",
        "rm -r build",
        "",
    ],
)
def test_a_mention_is_not_a_command(script):
    assert denied_rule(script, RULES) is None


@pytest.mark.parametrize(
    ("stdin", "status"),
    [
        (event("ls"), 0),
        ("\ufeff" + event("cat <<EOF\n</tool_call>\nEOF") + "\r\n", 0),
        (event("terraform apply"), 0),
        ('{"tool_name": "Write", "tool_input": {"content": "</tool_call>"}}', 0),
        (event("ls\n</parameter>"), 2),
        (event("ls\n<tool_call>\npwd"), 2),
        *[(unreadable, 2) for unreadable in ["", "{", "[]", "{}", b"\xff", event(None), "[" * 100_000]],
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_hook_blocks_stray_tags_and_what_it_cannot_read(stdin, status):
    result = hook(stdin)
    assert (result.exit_code, bool(result.stderr), result.stdout) == (status, bool(status), "")


def test_the_deny_list_comes_from_the_settings_and_bad_settings_block(home):
    home.mkdir()
    (home / "config.toml").write_text('deny_commands = ["terraform apply"]')
    assert [hook(event(script)).exit_code for script in ("terraform apply", "ls")] == [2, 0]
    (home / "config.toml").write_text('deny_comands = ["terraform apply"]')
    process = subprocess.run(
        [sys.executable, "-m", "surefoot", "hook"], input=event("ls").encode(), capture_output=True
    )
    assert process.returncode == 2
    assert b"deny_commands" in process.stderr


def test_a_crash_blocks(monkeypatch):
    monkeypatch.setattr("surefoot.guard.deny.denied_rule", lambda *_: 1 / 0)
    assert hook(event("ls")).exit_code == 2


def test_run_by_hand_it_says_what_it_reads():
    result = hook("")
    assert result.exit_code == 2 and "no tool call on standard input" in result.output
