"""What the memory's tests share."""

from jupyter_wes.memory.entries import Draft

# In parts, so that no file holds anything shaped like a key.
KEY = "-".join(["sk", "ant", "api03", "aB3dE5fG7h" * 5])


def texts(entries):
    return sorted(entry.text for entry in entries)


def settled(text, layer="conventions", **fields):
    return Draft(text, layer, "settlement", **fields)


def lesson(text, *symbols):
    return Draft(text, "experience", "agent", symbols=symbols)


def stored_bytes(workspace):
    return b"".join(file.read_bytes() for file in workspace.home.rglob("*") if file.is_file())
