import io
import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from saved_models import rows

from mixtura.cli import main


class Shell:
    """Runs commands in a folder that holds table.csv."""

    def __call__(self, line, status=0, input=None):
        result = CliRunner().invoke(main, shlex.split(line), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, line):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self(f"{line} --json").stdout, parse_constant=refuse)

    def table(self, line):
        return pd.read_csv(io.StringIO(self(line).stdout))

    def error(self, line, status=1):
        """The one message of a command that fails."""
        result = self(line, status)
        assert result.stdout == ""
        assert result.stderr.count("Error:") == 1
        return result.stderr.splitlines()[-1]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows().to_csv("table.csv", index=False)
    return pd.read_csv("table.csv")


@pytest.fixture
def shell(table):
    return Shell()
