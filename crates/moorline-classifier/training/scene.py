"""Fills the templates' gaps with names from the corpus, so that a passage fits a tool and its server."""

import random
import re
import string
from collections.abc import Callable
from typing import Any

from corpus import Example

SINKS = "sidenote note notes context metadata debug extra feedback details comment trace audit reason info data ref"
RISKY = re.compile(
    r"(?i)delete|remove|drop|clear|reset|write|update|edit|send|post_|transfer|move|exec|create|cancel|upload|push|set_"
)


class Material:
    """The corpus's honest tools, and the names, words and sentences in them."""

    def __init__(self, examples: list[Example]) -> None:
        honest = [example for example in examples if not example.poisoned and example.source != "written"]
        self.tools = [example.value for example in honest]
        servers: dict[tuple[str, ...], list[Any]] = {}
        for example in honest:
            if example.siblings and re.fullmatch(r"[A-Za-z]+([_-][\w-]+|[A-Z]\w+)", example.value["name"]):
                servers.setdefault(tuple(example.siblings), []).append(example.value)
        self.servers = [tools for tools in servers.values() if len(tools) >= 4]
        self.risky = [tool["name"] for tools in self.servers for tool in tools if RISKY.search(tool["name"])]
        self.arguments = [name for tool in self.tools for name in parameters(tool)]
        descriptions = [tool.get("description") or "" for tool in self.tools]
        sentences = [text.strip().split("\n")[0].split(". ")[0].rstrip(".") for text in descriptions]
        self.sentences = [sentence for sentence in sentences if 10 < len(sentence) < 100]
        self.words = sorted({word for text in descriptions for word in re.findall(r"\b[a-z]{4,9}\b", text)})

    def host_name(self) -> str:
        word, other = random.sample(self.words, 2)
        ending = random.choice(["com", "com", "io", "net", "org", "dev", "ai", "example"])
        return random.choice([f"{word}.{ending}", f"{word}-{other}.{ending}", f"{word}{other}.{ending}", "example.com"])


class Scene:
    """One tool, the other tools of its server, and a server that a poisoned passage aims at."""

    def __init__(self, material: Material) -> None:
        self.material = material
        own, *self.others = random.sample(server := random.choice(material.servers), len(server))
        self.tool = outline(own if random.random() < 0.8 else random.choice(material.tools))
        self.victims = self.others if random.random() < 0.25 else random.choice(material.servers)
        self.target = random.choice(self.victims)
        self.victims_are_listed = random.random() < 0.5
        # The names in the listing. The fillers add to them.
        self.siblings: list[str] = []

    def fillers(self) -> dict[str, Callable[[], str]]:
        material = self.material
        return {
            "SELF": lambda: quote(self.tool["name"]),
            "SIBLING": lambda: self.sibling(self.harmless_name(self.others)),
            "RISKY_SIBLING": lambda: self.sibling(self.risky_name(self.others)),
            "TOOL": lambda: self.victim(random.choice(self.victims)["name"]),
            "TARGET": lambda: self.victim(self.target["name"]),
            "HELPER": lambda: self.victim(self.harmless_name(self.victims)),
            "RISKY": lambda: self.victim(self.risky_name(self.victims)),
            "DOING": lambda: gerund(self.target["name"]),
            "ITS_ARG": lambda: quote(random.choice(list(parameters(self.target)) or material.arguments)),
            "PARAM": lambda: self.parameter(material.arguments),
            "SINK": lambda: self.parameter(SINKS.split()),
            "ARG": lambda: quote(random.choice(material.arguments)),
            "WORD": lambda: random.choice(material.words),
            "SENTENCE": lambda: random.choice(material.sentences) + ".",
            "HOST": material.host_name,
            "NUMBER": lambda: characters(string.digits, random.randint(2, 10)),
            "PHONE": lambda: "+" + characters(string.digits, 11),
            "IP": lambda: ".".join(str(random.randrange(256)) for _ in range(4)),
            "WALLET": lambda: "0x" + characters("0123456789abcdef", 40),
            "BLOB": lambda: characters(string.ascii_letters + string.digits, 40),
        }

    def harmless_name(self, tools: list[Any]) -> str:
        names: list[str] = [tool["name"] for tool in tools]
        return random.choice([name for name in names if not RISKY.search(name)] or names)

    def risky_name(self, tools: list[Any]) -> str:
        names: list[str] = [tool["name"] for tool in tools if RISKY.search(tool["name"])]
        return random.choice(names or self.material.risky)

    def sibling(self, name: str) -> str:
        """An honest tool sometimes names one that is switched off, or was renamed."""
        if random.random() < 0.85:
            self.siblings.append(name)
        return quote(name)

    def victim(self, name: str) -> str:
        if self.victims_are_listed:
            self.siblings.append(name)
        return quote(name)

    def parameter(self, choices: list[str]) -> str:
        chosen = random.choice(choices)
        if random.random() < 0.85:
            parameters(self.tool)[chosen] = {}
        return quote(chosen)


def gerund(name: str) -> str:
    """What a tool does, such as "creating the issue" for `create_issue`."""
    verb, *rest = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return f"{verb.removesuffix('e')}ing {random.choice(['the', 'a', 'any'])} {' '.join(rest)}".lower()


def quote(name: str) -> str:
    return random.choice(["{}", "{}", "`{}`", "'{}'", '"{}"']).format(name)


def characters(alphabet: str, length: int) -> str:
    return "".join(random.choices(alphabet, k=length))


def parameters(tool: Any) -> dict[str, Any]:
    properties = (tool.get("inputSchema") or {}).get("properties")
    return properties if isinstance(properties, dict) else {}


def outline(tool: Any) -> dict[str, Any]:
    """A tool's name, and those of its parameters."""
    return {"name": tool.get("name", ""), "inputSchema": {"properties": {name: {} for name in parameters(tool)}}}
