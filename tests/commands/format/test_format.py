import json

import pytest

import gamelang

UNTIDY = "actions p:a,b # é\nreward p=1\n"
TIDY = "actions p: a, b  # é\nreward p = 1\n"


def test_check_reports_and_format_rewrites_in_place(cli, tmp_path):
    spec = tmp_path / "a.game"
    spec.write_text(UNTIDY, encoding="utf-8")
    checked = cli("format", "--check", "a.game")
    assert (checked.exit_code, spec.read_text(encoding="utf-8")) == (1, UNTIDY)
    assert "a.game would be reformatted" in checked.output

    assert cli("format", "a.game").exit_code == 0
    assert spec.read_text(encoding="utf-8") == TIDY
    assert list(tmp_path.iterdir()) == [spec]
    assert cli("format", "--check", "a.game").exit_code == 0


def test_a_byte_order_mark_and_crlf_make_no_difference(tmp_path):
    spec = tmp_path / "a.game"
    spec.write_text(UNTIDY, encoding="utf-8-sig", newline="\r\n")
    assert gamelang.format(spec).changed == [str(spec)]
    assert spec.read_text(encoding="utf-8") == TIDY


def test_a_file_with_a_syntax_error_is_left_alone_and_the_others_are_formatted(cli, tmp_path):
    (tmp_path / "bad.game").write_text("let a =   (1")
    (tmp_path / ".hidden").mkdir()
    for name in ("good.game", ".hidden/other.game"):
        (tmp_path / name).write_text(UNTIDY, encoding="utf-8")
    result = cli("format", ".", "--json")
    assert result.exit_code == 1
    assert "bad.game:1:11" in result.stderr
    assert json.loads(result.stdout)["changed"] == ["good.game"]
    assert (tmp_path / "bad.game").read_text() == "let a =   (1"


def test_other_files_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(gamelang.UsageError, match=r"neither a \.game file nor a folder"):
        gamelang.format(tmp_path / "payoffs.csv")
    with pytest.raises(gamelang.UsageError, match=r"no \.game file"):
        gamelang.format(tmp_path)
