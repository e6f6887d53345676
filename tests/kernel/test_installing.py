"""The command that installs the server's jupyter_wes in another kernel."""

import json

from jupyter_wes.kernel.installing import install_command


def test_the_advice_names_the_clone_that_the_server_was_installed_from(tmp_path, monkeypatch):
    clone, record = tmp_path / "my 茶", tmp_path / "jupyter_wes-1.dist-info"
    clone.mkdir()
    record.mkdir()
    (record / "direct_url.json").write_text(json.dumps({"url": clone.as_uri(), "dir_info": {}}))
    monkeypatch.syspath_prepend(tmp_path)
    assert install_command() == f'%pip install "{clone.as_posix()}"'
    clone.rmdir()
    assert install_command() == "%pip install /path/to/your/clone/of/jupyter_wes"
