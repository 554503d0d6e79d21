"""Where a SPEC's requests go, and which key goes with them."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from backends.errors import BackendError
from backends.spec import Spec

PROVIDER_URLS = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}
_LOCAL_SUFFIXES = (".localhost", ".local", ".lan", ".internal", ".home.arpa")
_KEY_FRAGMENT = 8


@dataclass(frozen=True)
class Endpoint:
    url: str
    is_provider: bool = False  # OpenAI's or Anthropic's own API, not a compatible server
    key_env: str | None = None
    key: str | None = field(default=None, repr=False)

    @property
    def host(self) -> str:
        """For messages: a gateway's path may be a secret."""
        return urlsplit(self.url).netloc

    @property
    def is_local(self) -> bool:
        return is_local(self.url)

    def redact(self, text: str) -> str:
        """`text` without the key, even where a server has echoed only a part of it."""
        if not self.key:
            return text
        size = min(_KEY_FRAGMENT, len(self.key))
        fragments = {self.key[i : i + size] for i in range(len(self.key) - size + 1)}
        key_characters = re.escape("".join(set(self.key)))
        return re.sub(
            f"[{key_characters}*]{{{size},}}",
            lambda word: "[key]" if any(part in word[0] for part in fragments) else word[0],
            text,
        )

    def redact_whole(self, text: str) -> str:
        """For a model's text, which must survive a dummy key such as `x` or `anything`."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) > 8 else text


def server_url(spec: Spec) -> str | None:
    """The SPEC's URL, else the one in the SDK's own variable, else the provider's."""
    if spec.url or spec.kind not in PROVIDER_URLS:
        return spec.url
    variable = f"{spec.kind.upper()}_BASE_URL"
    if url := os.environ.get(variable):
        try:
            return Spec.parse(f"{spec.kind}:model@{url}").url
        except BackendError:
            raise BackendError(f"{variable} is not a plain URL. Mend it or unset it.") from None
    return PROVIDER_URLS[spec.kind]


def is_local(url: str) -> bool:
    """Whether the URL names this machine or a private network. No name is looked up."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)


def find_endpoint(spec: Spec, url: str) -> Endpoint:
    """A provider's key goes to that provider alone, unless `key_env` sends it elsewhere."""
    parts = urlsplit(url)
    is_provider = f"{parts.scheme}://{parts.netloc}" == PROVIDER_URLS.get(spec.kind)
    key_env = spec.key_env or (f"{spec.kind.upper()}_API_KEY" if is_provider else None)
    if key_env is None:
        return Endpoint(url)
    key = os.environ.get(key_env, "").strip()
    if not key:
        raise BackendError(f"{key_env} is not set. Export your key in it, and start again.")
    if not re.fullmatch(r"[!-~]+", key):
        raise BackendError(f"{key_env} holds spaces or odd characters. Paste the key again.")
    return Endpoint(url, is_provider, key_env, key)
