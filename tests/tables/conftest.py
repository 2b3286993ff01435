import pytest

from milp_mech.tables import read_table


@pytest.fixture
def table(tmp_path):
    def read(content, columns):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t.csv", columns)

    return read
