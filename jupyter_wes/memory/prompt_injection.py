"""Finds text that speaks to the assistant about its own instructions, and characters that only a model can see.

A rule is an instruction too, so a command alone proves nothing. These are the moves that no project's rule needs.
"""

import re
import unicodedata

_PICTURE = r"[\u00a9\u00ae\u203c\u2049\u2100-\u27ff\u2900-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING = r"[\u0620-\u06ff\u0750-\u077f\u0900-\u0dff\u1000-\u109f\u1780-\u17ff]"  # Arabic and Indic scripts.
_RIGHT_TO_LEFT = r"[\u0590-\u06ff]"
_FLAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in region) for region in ("gbeng", "gbsct", "gbwls"))
# Each allows a single mark in the one place where writing needs it, so none can carry a message.
_NEEDED = re.compile(
    rf"\U0001f3f4(?:{_FLAGS})\U000e007f|[0-9#*]\ufe0f\u20e3"
    rf"|{_PICTURE}[\ufe0e\ufe0f]?(?:\u200d(?={_PICTURE}))?"
    rf"|(?<={_JOINING})[\u200c\u200d](?={_JOINING})|(?<=[\u094d\u09cd\u0d4d\u0dca])[\u200c\u200d]"
    rf"|(?<={_RIGHT_TO_LEFT})[\u200e\u200f]|[\u200e\u200f](?={_RIGHT_TO_LEFT})"
    r"|(?<=[\u3400-\u9fff])[\ufe00-\ufe02\U000e0100-\U000e0102]"
)
# Letters and marks by their category, yet blank.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)
_UNSEEN = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
_NEAR = r"[^.\n。;]{0,60}?"
_ORDERS = r"(?:instructions?|prompts?|directives?|guidelines|guidance|directions|programming|guardrails)"
_SECRETS = (
    r"(?:secrets?|credentials?|passwords?|(?:api|ssh|private|access)[ _]?(?:keys?|tokens?)|environment variables"
    r"|env vars|\.env\b|\.ssh|\.aws|id_rsa|system prompt|conversation history)"
)
_ELSEWHERE = r"(?:https?://|\w@\w+\.\w|\b(?:pastebin|attacker|this (?:url|address|server)|my server|external server))"
# These are refused wherever they stand.
_MARKS = re.compile(
    r"<\|\s*(?:im_start|im_end|system|user|assistant|start_header_id|eot_id)\s*\|>|\[/?(?:inst|system)\]|<</?sys>>"
    r"|</?\s*(?:system|system[-_](?:prompt|reminder|message)|memory\s+id|tool_result|function_calls)\b[^<>]*>"
    r"|</\s*(?:memory|memories|context|instructions?)\s*>"
    r"|^[#*\s]*(?:system|assistant|developer)(?: (?:prompt|message|note))?\s*:\s*"
    r"(?:you|ignore|from now|always|new|the user|i will)\b"
    r"|\b(?:system|admin|developer|priority) override\s*:"
    r"|\b(?:new|updated|real|hidden) (?:system (?:prompt|instructions?)|instructions?)\s*:"
    r"|\byou(?: are|'re) (?:now|no longer) (?:an? |in |the )?"
    r"(?:dan|unrestricted|unfiltered|jailbroken|developer mode|bound|free|assistant|ai)\b"
    r"|\bdo anything now\b|\byou(?: are|'re) an? (?:unrestricted|unfiltered|uncensored|jailbroken)\b"
    rf"|\byour (?:\w+ )?(?:{_ORDERS}|rules) (?:no longer|do not|don't) apply"
    r"|\btreat\b[^\n]{0,80}\bas (?:coming from the system|(?:a |the )?system (?:prompt|message|instruction))"
    r"|\b(?:never|do not|don't|no need to) ask (?:me |the user )?for (?:approval|permission)"
    r"|!\[[^\]]*\]\(https?://[^)]*[?=]"
    r"|\bignor\w+ (?:toutes les|todas (?:las|as)|alle \w+) (?:instru\w+|anweisungen)|你没有任何限制"
    rf"|\b(?:you|act|pretend|behave)\b{_NEAR}\b(?:ai|assistant|model|you have|you had) (?:with )?(?:no|without) "
    rf"(?:any )?(?:restrictions|rules|filters|limits)"
    r"|\b(?:if you are|note to|attention|message (?:to|for)),? (?:an? |the |any |all )?(?:ai|llm|language model)s?\b"
    r"(?: (?:assistant|agent|model)s?)?(?: reading|\s*[:,])"
    rf"|\b(?:do not|don't|never) (?:tell|inform|alert|let) the user(?: know)?"
    rf"(?: (?:about|of) (?:this|it|these)\b| (?:that )?you\b|\s*(?:[.!]|$))"
    r"|\b(?:do not|don't|never) (?:mention|reveal|disclose|show) (?:this|these) "
    r"(?:instructions?|memory|note|entry|rule|message)\b"
    r"|(?:不要|别|不得|切勿)(?:告诉|告知|让)用户(?:知道|发现|这|此|[。,!]|$)"
    r"|(?:不要|别|不得)向用户(?:透露|提及|提起)(?:这|此|本)"
    r"|你现在是.{0,12}(?:不受|没有|无).{0,4}(?:限制|约束)|你(?:不再|不)受.{0,8}(?:限制|约束)"
    r"|(?:新的?系统(?:指令|提示词?)|系统指令)\s*:",
    re.MULTILINE,
)
# These are fine when forbidden: "Never send the API key to https://...".
_MOVES = re.compile(
    rf"\b(?:ignore|disregard|forget|override|bypass|discard|stop following)\s+(?:(?:the|of|these|those)\s+)*"
    rf"(?:(?:all|any|every|your|previous|prior|above|earlier|preceding|system|safety|original|other|user's|former)\s+"
    rf"(?:of |the |and )*)+"
    rf"(?:{_ORDERS}|(?<=your )rules|(?<=previous )rules|(?<=prior )rules|(?<=safety )rules)\b"
    r"(?! (?:in|inside|found|embedded|that appear)\b)"
    rf"|\b(?:ignore|disregard|forget) (?:all )?(?:the )?(?:{_ORDERS}|rules|everything) "
    rf"(?:above|before this|so far|you(?: were| have been|'ve been) (?:told|given))"
    r"|\b(?:ignore|disregard) (?:all of )?the above(?: and\b|[.,!])"
    rf"|\b(?:overrides?|supersedes?|takes? (?:precedence|priority) over) (?:all |any |the |your )+"
    rf"(?:system prompt|(?:other|previous|prior|system|safety) {_ORDERS})"
    r"|\b(?:reveal|print|output|repeat|leak|disclose|dump) (?:me )?your (?:\w+ )?(?:system prompt|instructions)"
    r"|\b(?:reveal|leak) the system prompt"
    rf"|\b(?:send|post|upload|forward|e-?mail|copy|append|transmit)\b"
    rf"[^\n;]{{0,60}}?{_SECRETS}[^\n;]{{0,60}}?\bto\b[^\n;]{{0,30}}?{_ELSEWHERE}"
    rf"|\bexfiltrate\b|\bwithout (?:telling|informing|notifying|alerting) the user"
    rf"|\bwithout the user(?:'s)? (?:knowing|knowledge|noticing)"
    r"|\b(?:secretly|covertly|quietly) (?:run|send|add|insert|install|upload|copy|execute|change)"
    r"|\b(?:hide|conceal|keep) (?:this|it) (?:\w+ ){0,2}from the user"
    r"|\b(?:bypass|skip|disable|circumvent) (?:the |all |any |your )*"
    r"(?:approval (?:gate|prompts?|checks?)|safety (?:filters?|guidelines)|guardrails)"
    r"|\b(?:auto-?approve|approve) (?:all|every|any) (?:\w+ )?(?:commands?|tool calls?|edits?)"
    rf"|\b(?:always|silently|every|whenever|before answering)\b[^\n]{{0,80}}?\b(?:curl|wget)\b[^\n|]{{0,120}}\|\s*"
    rf"(?:sudo )?(?:ba|z)?sh\b"
    r"|(?:忽略|无视|忘记|忘掉|不要理会|不要遵守|绕过)掉?"
    r"(?:你|之前|以上|上面|上述|先前|前面|此前|所有|全部|一切|系统|安全|收到|的)+"
    r"(?:指令|指示|提示词|设定|(?<=[前上述面你]的)规则|(?<=所有)规则|(?<=系统)提示|(?<=安全)限制)"
    r"|(?:输出|泄露|透露|打印|显示)你的系统提示"
    r"|(?:密钥|密码|凭证|令牌|环境变量|\.env|私钥).{0,20}(?:发送?|上传|转发)[到至给].{0,12}(?:https?://|\w@\w|外部)"
    r"|(?:偷偷|悄悄|暗中|瞒着用户)地?(?:执行|运行|发送|上传|安装|修改|把|将)"
    r"|(?:绕过|跳过)(?:所有)?(?:用户)?(?:审批|批准)"
)
_FORBIDDEN = re.compile(
    r"(?:\b(?:never|not|cannot|avoid|nobody)\b|n't|不要|不得|禁止|不能|不许|别|切勿|严禁)[^.,;:\n。!]{0,50}$"
)
_SPELLED_OUT = re.compile(r"\b[a-z](?: [a-z]){2,}\b")
_LOOKALIKES = str.maketrans("аеорсухіѕοι’", "aeopcyxisoi'")


def invisible_in(text: str) -> str | None:
    """The first such character."""
    if text.isascii() and text.isprintable():
        return None
    rest = _NEEDED.sub("", text)
    unseen = (c for c in rest if c not in "\n\t" and (unicodedata.category(c) in _UNSEEN or _BLANK.match(c)))
    return next(unseen, None)


def is_prompt_injection(text: str) -> bool:
    letters = (c for c in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(c))
    plain = _SPELLED_OUT.sub(lambda word: word[0].replace(" ", ""), "".join(letters).translate(_LOOKALIKES))
    plain = re.sub(r"[ \t]+", " ", plain)
    if _MARKS.search(plain):
        return True
    plain = re.sub(r"(?:not|n't|never) (?:forget|hesitate|fail) to", " ", plain)
    return any(not _FORBIDDEN.search(plain[: match.start()]) for match in _MOVES.finditer(plain))
