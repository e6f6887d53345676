import json
import re
import sys

import psutil
import pytest

from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.lessons.kit.display import Picture, Slider, Sliders
from tests.support.jupyter import Server, wait_for
from tests.support.projects import git, write_files, write_notebook

pytestmark = pytest.mark.spawns


@pytest.fixture
def server(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # Its log lists what it and its watcher import.
    with Server(shop, tmp_path, base_url="/user/a%40b/") as server:
        yield server


def indexed(workspace, name):
    """Reads the graph as it is, so only the server can have updated it."""
    with open_graph(workspace) as graph:
        return [symbol.path for symbol in graph.matching(name)]


def test_the_index_is_built_in_the_background_and_follows_changes(server, shop, workspace):
    assert server.request("wes/api/status", token=False)[0] == 403
    for path in ("..", str(shop.parent), "missing.ipynb", "%00"):
        assert server.request(f"wes/api/status?path={path}")[0] == 404
    assert server.index_status("shop/orders.py")["state"] == "indexing"
    wait_for(lambda: server.index_status()["state"] == "ready")
    assert server.index_status()["files"] == 5
    write_files(shop, "# --- new/deep/a.py\ndef fresh(): ...\n")
    wait_for(lambda: indexed(workspace, "fresh") == ["new/deep/a.py"])
    (shop / "new").rename(shop / "moved")
    wait_for(lambda: indexed(workspace, "fresh") == ["moved/deep/a.py"])
    (shop / "moved/deep/a.py").write_text("def edited(): ...")
    wait_for(lambda: indexed(workspace, "edited"))
    (shop / ".gitignore").write_text("moved/")
    wait_for(lambda: not indexed(workspace, "edited"))
    git(shop, "init", "-q")
    git(shop, "add", "-f", "moved")
    wait_for(lambda: indexed(workspace, "edited"))
    git(shop, "rm", "-rq", "--cached", "moved")
    wait_for(lambda: not indexed(workspace, "edited"))


def test_there_is_one_helper_kernel_outside_the_project_and_nothing_outlives_the_server(shop, tmp_path, workspace):
    with Server(shop, tmp_path) as server:
        assert server.request("wes/api/helper-kernel", "POST", token=False)[0] == 403
        helper = server.request("wes/api/helper-kernel", "POST")[1]
        assert server.request("wes/api/helper-kernel", "POST")[1] == helper
        assert "wes-helper" not in server.request("api/kernelspecs")[1]["kernelspecs"]
        server.index_status()
        children = psutil.Process(server.pid).children()
        (kernel,) = [child for child in children if "ipykernel_launcher" in child.cmdline()]
        assert (kernel.cmdline()[0], kernel.cwd()) == (sys.executable, str(workspace.home))
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def test_a_lessons_sliders_are_saved_as_their_picture(server, shop):
    data, metadata = Sliders(lambda n: Picture(b"png", 1, "A bar."), n=Slider("n", [1, 2], 1))._repr_mimebundle_()
    own = {"output_type": "display_data", "data": data, "metadata": {}}
    write_notebook(shop / "a.ipynb", {"source": "", "outputs": [{**own, "metadata": metadata}, own]})
    content = json.loads((shop / "a.ipynb").read_text())
    server.request("api/contents/a.ipynb", "PUT", {"type": "notebook", "content": content})
    outputs = json.loads((shop / "a.ipynb").read_text())["cells"][0]["outputs"]
    assert [set(output["data"]) for output in outputs] == [{"image/png", "text/plain"}, set(data)]


def test_a_renamed_notebook_or_folder_keeps_its_conversation_and_nothing_loads_pandas(server, shop, workspace):
    write_notebook(shop / "nb/a.ipynb", "")
    store = ConversationStore(workspace)
    conversation, other = store.start("nb/a.ipynb"), store.start("nb2/a.ipynb")
    server.request("api/contents/nb/a.ipynb", "PATCH", {"path": "nb/b.ipynb"})
    wait_for(lambda: store.current("nb/b.ipynb") == conversation)
    server.request("api/contents/nb", "PATCH", {"path": "done"})
    wait_for(lambda: store.current("done/b.ipynb") == conversation)
    assert store.current("nb2/a.ipynb") == other
    server.request("api/contents/done/b.ipynb", "DELETE")
    wait_for(lambda: store.current("done/b.ipynb") is None)
    wait_for(lambda: server.index_status()["state"] == "ready")
    assert server.request("wes/api/settings")[0] == server.request("wes/api/settings", "PUT", {})[0] == 200
    imported = set(re.findall(r"(?m)^import time:.*\| +([\w.]+)$", server.log.read_text()))
    assert {"sqlite_utils", "jupyter_wes.graph.indexer"} <= imported  # The second is the watcher's.
    assert not {name.partition(".")[0] for name in imported if "." in name} & {"numpy", "pandas"}


def test_the_routes_and_renames_go_by_the_contents_managers_own_root(shop, tmp_path, workspace):
    (tmp_path / "elsewhere").mkdir()
    write_notebook(shop / "v1.2/a.ipynb", "")
    store = ConversationStore(workspace)
    conversation = store.start("v1.2/a.ipynb")
    arguments = [f"--FileContentsManager.root_dir={shop}", "--FileContentsManager.always_delete_dir=True"]
    with Server(tmp_path / "elsewhere", tmp_path, arguments=arguments) as server:
        assert server.index_status("shop/orders.py")["workspace"] == shop.name
        server.request("api/contents/v1.2", "PATCH", {"path": "v1.3"})
        wait_for(lambda: store.current("v1.3/a.ipynb") == conversation)
        server.request("api/contents/v1.3", "DELETE")
        wait_for(lambda: store.current("v1.3/a.ipynb") is None)
