"""From a cell's outputs to each protocol."""

import base64
import io
import json
import random
from dataclasses import replace

import PIL.Image
import PIL.ImageFile
import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.agent.tools import calls
from jupyter_wes.agent.tools.base import ToolOutput
from jupyter_wes.context.accounting import itemize
from jupyter_wes.llm import images, sdk_provider
from jupyter_wes.llm.images import image_tokens, images_in, sees_images
from jupyter_wes.llm.messages import Image
from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT, SUMMARY, ask, everything, sizes

CLAUDE, GPT, DEEPSEEK = "anthropic:claude-sonnet-5-6", "openai:gpt-5.4", "deepseek:deepseek-flash"
LOOK = Reply(tools=[("read", {"path": "plot"})], thinking="hm")


def encoded(picture, kind="png"):
    picture.save(saved := io.BytesIO(), kind)
    return base64.b64encode(saved.getvalue()).decode()


def plot(width=560, height=420, kind="png", colour="red"):
    return encoded(PIL.Image.new("RGBA" if kind == "png" else "RGB", (width, height), colour), kind)


def shown(data, kind="image/png", **metadata):
    return {"output_type": "display_data", "data": {kind: data, "text/plain": "<Figure>"}, "metadata": metadata}


PLOT = plot()


@pytest.fixture
def results(monkeypatch):
    """The images that every tool gives."""
    given = [Image("image/png", PLOT, 560, 420)]

    async def invoke(*_):
        return ToolOutput("A plot.", images=tuple(given))

    monkeypatch.setattr(calls, "_call", invoke)
    monkeypatch.setattr(sdk_provider, "_refused_images", set())
    return given


def test_images_are_read_as_notebooks_save_them_and_the_rest_is_named():
    lines = base64.encodebytes(base64.b64decode(PLOT)).decode().splitlines(keepends=True)
    photo = plot(30, 20, "jpeg")
    outputs = [{"output_type": "stream", "text": "hi"}, shown(lines), shown(photo), shown("<svg/>", "image/svg+xml")]
    outputs += [shown({}, "application/vnd.plotly.v1+json"), *map(shown, (PLOT[:-40], photo[:-40], "é", "", 5))]
    found, notes = images_in([*outputs, *[shown(PLOT)] * 4])
    assert found[:2] == [Image("image/png", PLOT, 560, 420), Image("image/jpeg", photo, 30, 20)]
    assert len(found) == 4
    assert notes == [
        "An SVG image is left out: only PNG and JPEG can be sent.",
        "A Plotly figure is left out: only PNG and JPEG can be sent.",
        "An image is left out: it is damaged. (5 times)",
        "Only the first 4 of 6 images are sent.",
    ]


def test_large_images_are_scaled_down_or_left_out(monkeypatch):
    noise = PIL.Image.frombytes("RGB", (1300, 1300), random.Random(0).randbytes(1300 * 1300 * 3))
    found, notes = images_in([shown(plot(3136, 200)), shown(plot(9408, 60)), shown(encoded(noise))])
    fitted = [("image/png", 1568, 100), ("image/png", 1568, 10), ("image/jpeg", 1300, 1300)]
    assert [(i.media_type, i.width, i.height) for i in found] == fitted
    assert notes == []
    monkeypatch.setattr(images, "_MAX_READ_PIXELS", 500_000)
    assert images_in([shown(plot(9408, 60))]) == (
        [],
        ["An image is left out: it is too large (9408x60 pixels, 0.0 MB)."],
    )


def test_a_cut_image_is_damaged_though_the_notebook_lets_pillow_load_it(monkeypatch):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    cut = [shown(PLOT[:-40]), shown(plot(30, 20, "jpeg")[:-8])]
    assert images_in(cut) == ([], ["An image is left out: it is damaged. (2 times)"])


def test_a_transparent_plot_gets_the_background_that_it_was_drawn_for():
    clear = plot(colour=(0, 0, 0, 0))
    found, _ = images_in([shown(clear), shown(clear, needs_background="dark")])
    corners = [PIL.Image.open(io.BytesIO(base64.b64decode(image.data))).getpixel((0, 0)) for image in found]
    assert corners == [(255, 255, 255), (0, 0, 0)]


def test_which_models_see_and_what_they_count():
    assert all(map(sees_images, ("claude-opus-5-6", "gpt-4o", "o3", "qwen2.5vl:7b", "Qwen/Qwen3-VL-8B", "gemma3:4b")))
    assert not any(map(sees_images, ("deepseek-flash", "o3-mini", "gpt-oss:20b", "qwen3:8b", "gemma3:1b", "smol.gguf")))
    square, huge = Image("image/png", "", 1024, 1024), Image("image/png", "", 4000, 4000)
    assert [image_tokens(square, name) for name in (CLAUDE, GPT, "openai:gpt-4o")] == [37 * 37, 32 * 32, 765]
    assert [image_tokens(huge, name) for name in (CLAUDE, "anthropic:claude-haiku-4-5")] == [4784, 1568]


@pytest.mark.parametrize(("name", "tokens"), [(CLAUDE, 20 * 15), (GPT, 18 * 14)])
def test_an_image_is_sent_counted_stored_and_kept_out_of_previews(session, model, use_model, results, name, tokens):
    use_model(name)
    model.script(replace(LOOK, tools=LOOK.tools * 2), Fail(403), Reply("Red.", thinking="so"))
    turn = ask(session, "what is in the plot?")
    assert turn.end.outcome == "failed"  # An error that is not about images leaves them in.
    reopened = Session.named(session.workspace, "test")
    turn = ask(reopened, "again?")
    assert everything(model.requests[-1]).count(PLOT) == 2
    assert 2 * tokens < sizes(model)[1] - sizes(model)[0] < 2 * tokens + 300
    assert [p.tokens for p in itemize(turn.prompt, len) if p.label.startswith("Image")] == [tokens, tokens]
    preview = json.dumps(reopened.preview("and?").preview.body)
    assert PLOT[:40] not in preview
    assert preview.count("[an image of ") == 2


def test_a_model_without_vision_gets_a_note_and_the_next_gets_the_image(session, model, use_model, results):
    model.script(LOOK)
    for name, sees in ((CLAUDE, True), (DEEPSEEK, False), ("openai:qwen3:8b", False), (GPT, True)):
        use_model(name)
        model.script(Reply("Seen.", thinking="so" if name in (CLAUDE, DEEPSEEK) else None))
        turn = ask(session, f"what does {name} see?")
        sent = everything(model.requests[-1])
        assert (PLOT in sent, "does not see images" in sent) == (sees, not sees)
        assert any(piece.label.startswith("Image") for piece in itemize(turn.prompt, len)) == sees


@pytest.mark.parametrize("name", [CLAUDE, GPT])
@pytest.mark.parametrize("refusal", [Fail(400, message="bad"), Fail(413), Fail(500, message="image is not supported")])
def test_a_refused_image_does_not_stop_the_conversation(session, model, use_model, results, name, refusal):
    use_model(name)
    model.script(LOOK, Reply("Red.", thinking="so"), LOOK, refusal, Reply("No.", thinking="so"), "Fine.")
    ask(session, "what is in the plot?")
    results[:] = images_in([shown(plot(colour="blue"))])[0]
    assert ask(session, "and in the other?").answer == "No."
    assert ask(session, "go on").answer == "Fine."
    assert everything(model.requests[-1]).count("server refused it") == 2


def test_the_stand_in_refuses_an_image_that_is_not_what_it_says(session, model, results):
    results[:] = [Image("image/jpeg", PLOT, 560, 420)]
    model.script(LOOK, "Unseen.")
    assert ask(session, "what is in the plot?").answer == "Unseen."
    assert "does not match" in model.rejections.pop()


def test_summaries_and_settlement_get_no_image_and_compaction_leaves_a_note(session, model, results):
    model.whenever(SUMMARY, "The user asked about a plot, which turned out to be red all over.")
    model.script(*(f"word{n} " * 900 for n in range(4)), LOOK, "Red.", "Fine.")
    for n in range(5):
        ask(session, f"always show me plot {n}")
    assert PLOT in everything(model.requests[-1])
    before = len(model.requests)
    session.finish(session.settle())
    assert session.finish(session.compact())
    ask(session, "go on")
    settlement, summary, after = map(everything, model.requests[before:])
    assert SETTLEMENT in settlement
    assert SUMMARY in summary
    assert "An image of 560x420 pixels is left out" in after
    assert PLOT not in settlement + summary + after
