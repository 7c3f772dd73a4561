import pytest

from lmmformula.cli import main


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Run the command line in an empty folder, and give its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
