"""The endpoint that both agents talk to. The stand-in checks and bills each request, and a player writes the reply."""

import json
import time
from pathlib import Path
from typing import Any, Protocol

import anthropic

from tests.standin import Reply, StandIn

_POLL_SECONDS = 0.1


class Player(Protocol):
    def reply_to(self, body: dict[str, Any]) -> Any: ...


class Relay(StandIn):  # type: ignore[misc]
    def __init__(self, player: Player) -> None:
        super().__init__(api_key="sk-ant-made-up-for-the-relay")
        self.replies: list[Any] = []
        self._player = player

    @property
    def last_answer(self) -> str:
        """The last reply's text, or the message of Wes's `finish`, which may have come a reply earlier."""
        calls = [call for reply in self.replies for call in reply.tools]
        messages = [given["message"] for name, given in calls if name == "finish" and given.get("message")]
        return str(messages[-1] if messages and self.replies[-1].tools else self.replies[-1].text)

    def _answer(self, raw: bytes, is_chat: bool) -> Any:
        body = json.loads(raw)
        if "messages" in body:
            self.replies.append(self._player.reply_to(body))
            self.drop_script()  # A request that was refused has left its reply.
            self.script(self.replies[-1])
        return super()._answer(raw, is_chat)


class Endpoint:
    """A model behind the Messages API. Its thinking is not passed on, and so not billed."""

    def __init__(self, url: str, key: str, model: str) -> None:
        self._client: Any = anthropic.Anthropic(base_url=url, api_key=key)
        self._model = model

    def reply_to(self, body: dict[str, Any]) -> Any:
        request = {name: body[name] for name in ("system", "tools", "messages", "max_tokens") if name in body}
        with self._client.messages.stream(model=self._model, **request) as stream:
            blocks = stream.get_final_message().content
        text = "".join(block.text for block in blocks if block.type == "text")
        return Reply(text, tools=[(block.name, block.input) for block in blocks if block.type == "tool_use"])


class Mailbox:
    """A folder through which someone plays the model with play.py, seeing nothing but the requests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shown: list[str] = []
        self._count = 0
        folder.mkdir(parents=True)

    def wait_for_player(self) -> None:
        self._wait_for("joined")

    def reply_to(self, body: dict[str, Any]) -> Any:
        self._count += 1
        parts = readable(body)
        known = len(self._shown)
        is_continued = known and parts[:known] == self._shown
        added = parts[known:]
        if added and added[0].startswith("=== ASSISTANT"):  # The player's own last reply.
            added[0] = "[Your reply]"
        text = "\n\n".join(["[The request is the last one, and then:]", *added] if is_continued else parts)
        self._shown = parts
        draft = self._folder / "draft"
        draft.write_text(text, "utf-8")
        draft.rename(self._folder / f"request-{self._count}")
        reply = json.loads(self._wait_for(f"reply-{self._count}").read_text("utf-8"))
        return Reply(reply.get("text", ""), tools=[(call["name"], call["input"]) for call in reply.get("tools", ())])

    def close(self) -> None:
        (self._folder / "closed").touch()

    def _wait_for(self, name: str) -> Path:
        while not (self._folder / name).exists():
            time.sleep(_POLL_SECONDS)
        return self._folder / name


def readable(body: dict[str, Any]) -> list[str]:
    """The tools, the system prompt and each message."""
    tools = (
        json.dumps({key: tool[key] for key in ("name", "description", "input_schema")})
        for tool in body.get("tools", ())
    )
    parts = ["\n".join(["=== TOOLS", *tools]), f"=== SYSTEM\n{_text_of(body.get('system', ''))}"]
    return parts + [f"=== {message['role'].upper()}\n{_text_of(message['content'])}" for message in body["messages"]]


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    texts = []
    for block in content:
        if block["type"] == "tool_use":
            texts.append(f"--- call {block['name']} {json.dumps(block['input'], ensure_ascii=False)}")
        elif block["type"] == "tool_result":
            texts.append(f"--- {'error' if block.get('is_error') else 'result'}\n{_text_of(block['content'])}")
        else:
            texts.append(block.get("text", f"[{block['type']}]"))
    return "\n".join(texts)
