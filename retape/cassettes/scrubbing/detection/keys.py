"""Keys that their own format gives away: a vendor's prefix, or the lines of a private key."""

import re
from collections.abc import Iterable, Iterator

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.detection.patterns import lazy
from retape.cassettes.scrubbing.detection.values import Secret

# What these begin is a key if 20 characters or more follow and look random. The commonest are in `credentials`.
_PREFIXES = {
    "1Password": "ops_eyJ",
    "age": "AGE-SECRET-KEY-1",
    "Apify": "apify_api_",
    "Artifactory": "AKCp cmVmdGtu",
    "Atlassian": "ATATT ATCTT ATBB BBDC-",
    "Bedrock": "bedrock-api-key-",
    "Brevo": "xkeysib- xsmtpsib-",
    "Buildkite": "bkua_",
    "Cerebras": "csk-",
    "CircleCI": "CCIPAT_ CCIPRJ_",
    "Cloudflare": "cfut_ cfat_",
    "Deno": "ddp_ ddo_",
    "DigitalOcean": "dop_v1_ doo_v1_ dor_v1_",
    "Docker": "dckr_pat_ dckr_oat_ SWMTKN-1-",
    "Doppler": "dp.pt. dp.st. dp.sa. dp.ct.",
    "E2B": "e2b_",
    "Elastic": "essu_",
    "Figma": "figd_",
    "Fireworks": "fw_",
    "Fly": "fm2_ fo1_",
    "GitLab": "gldt- glrt- glptt- glcbt- gloas- glsoat- glagent- glft- glimt- GR1348941",
    "Google": "AQ.Ab8 1//0",
    "Grafana": "glc_ glsa_ eyJrIjoi",
    "Heroku": "HRKU-",
    "HubSpot": "pat-na1- pat-na2- pat-eu1-",
    "Hugging Face": "api_org_",
    "Jina": "jina_",
    "Linear": "lin_api_ lin_oauth_",
    "LlamaCloud": "llx-",
    "MongoDB": "mdb_sa_sk_",
    "Neon": "napi_",
    "Netlify": "nfp_",
    "New Relic": "NRAK- NRII-",
    "Notion": "ntn_",
    "NVIDIA": "nvapi-",
    "OpenShift": "sha256~",
    "Pinecone": "pcsk_",
    "PlanetScale": "pscale_tkn_ pscale_pw_ pscale_oauth_",
    "PostHog": "phx_",
    "Postman": "PMAK- PMAT-",
    "Prefect": "pnu_",
    "Pulumi": "pul-",
    "PyPI": "pypi-AgE",
    "Render": "rnd_",
    "Replicate": "r8_",
    "RubyGems": "rubygems_",
    "RunPod": "rpa_",
    "Sentry": "sntrys_ sntryu_",
    "Shopify": "shpat_ shpca_ shppa_ shpss_",
    "Slack": "xapp- xoxc- xoxd-",
    "Square": "sq0atp- sq0csp-",
    "Stripe": "sk_prod_ rk_prod_",
    "Supabase": "sbp_ sb_secret_",
    "Tailscale": "tskey-",
    "Together": "tgp_v1_",
    "Vault": "hvs. hvb. hvr.",
    "Vercel": "vcp_ vck_",
}
_SHAPES = (
    r"dapi[\da-f]{32}(?:-\d)?",  # Databricks
    r"SK[\da-f]{32}",  # Twilio
    r"(?:key|fc)-[\da-f]{32}",  # Mailgun, Firecrawl
    r"[\da-f]{32}-us\d\d?",  # Mailchimp
    r"sk_[\da-f]{48}",  # ElevenLabs
    r"secret_[A-Za-z\d]{43}",  # Notion
    r"re_[A-Za-z\d]{8}_[A-Za-z\d]{24}",  # Resend
    r"pat[A-Za-z\d]{14}\.[\da-f]{64}",  # Airtable
    r"[\w.~]{3}\dQ~[\w.~-]{31,34}",  # Microsoft Entra
    r"[A-Za-z\d]{52}JQQJ99[A-Za-z\d]{26}",  # Azure
    r"[A-Za-z\d]{14}\.atlasv1\.[\w-]{60,}",  # Terraform
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,40}",  # Discord
    r"\d{8,10}:AA[\w-]{33}",  # Telegram
)
_ANY_PREFIX = "|".join(re.escape(prefix) for each in _PREFIXES.values() for prefix in each.split())
_KEY = lazy(
    rf"(?<![\w+-])(?:(?:{_ANY_PREFIX})(?:[a-z]{{2,12}}\.)?(?P<rest>[\w+/-]{{20,}}=*)|(?:{'|'.join(_SHAPES)})(?![\w+-]))",
    re.ASCII,
)
_LONGEST_HEAD = 24  # of a key, before its first long run of characters

_MARK = lazy(r"PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+")
# Between two lines there may be a line number, a file's name, a diff's mark or the key's own headers.
_LINE = lazy(r'(?:[^"-]|-(?!----)|"(?![,}\]])|",\s*"(?!\w+":)){0,160}?(?<![A-Za-z\d+/])([A-Za-z\d+/]{40,}=*)')
_LAST_LINE = lazy(r"\s+(?:(?:[\w./-]+[:-])?\d+[\s\u2192|:-]+)?([A-Za-z\d+/]{4,39}+=*)(?![\w:]|\.\w|-\w)")
_LINE_BEFORE = lazy(r'[^"]{0,60}?(?<![A-Za-z\d+/=])(=*[A-Za-z\d+/]{40,})')  # for reversed text
_SHORT_BEFORE = lazy(r"[^\n]{0,60}\n\s*(=*[A-Za-z\d+/]{2,39})(?![A-Za-z\d+/])")


def by_prefix(text: str, runs: Iterable[tuple[int, int]]) -> Iterator[Secret]:
    """The keys that are in or around these runs of a token's characters."""
    for start, end in runs:
        found = _KEY.match(text, start)
        if not found and start and text[start - 1] in ".~:":
            found = _KEY.search(text, max(0, start - _LONGEST_HEAD), min(end + 1, start + 500))
        elif not found and end - start < 300 and (slash := text.find("/", start, end)) >= 0:
            found = _KEY.search(text, slash, end + 1)
        if found and (not found["rest"] or credentials.looks_random(found["rest"])):
            yield Secret(*found.span())


def private(text: str) -> Iterator[Secret]:
    """Each line of a private key, also of one that has lost its beginning or its end."""
    for mark in _MARK.finditer(text) if "PRIVATE KEY" in text or "Private-Lines" in text else ():
        if (end := text.rfind("-----END ", max(0, mark.start() - 24), mark.start())) >= 0:
            backwards = text[max(0, end - 20_000) : end][::-1]
            lines = list(_lines(backwards, 0, _LINE_BEFORE))
            if lines and (short := _SHORT_BEFORE.match(backwards)) and short.end() <= lines[0][0]:
                lines.append(short.span(1))
            yield from (Secret(end - stop, end - start) for start, stop in lines)
        else:
            lines = list(_lines(text, mark.end(), _LINE))
            shorts = (_LAST_LINE.match(text, at) for at in [mark.end(), *(stop for _, stop in lines)])
            lines += [short.span(1) for short in shorts if short and _is_encoded(short[1])]
            yield from (Secret(*line) for line in lines)


def _lines(text: str, at: int, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    while (line := pattern.match(text, at)) and _is_encoded(line[1]):
        yield line.span(1)
        at = line.end()


def _is_encoded(line: str) -> bool:
    """False for a word, a digest and a placeholder."""
    return not (line == line.lower() or (line.isalpha() and len(line) < 40 and line in (line.title(), line.upper())))
