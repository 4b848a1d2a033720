"""The keys that vendors issue, which give themselves away with no name beside them.

The prefixes and alphabets are facts from the rule set of gitleaks (github.com/gitleaks/gitleaks, MIT licence,
config/gitleaks.toml at 0049b04), apart from those in `OTHER_SHAPES`. Lengths are lower bounds, often below the
vendor's own, so that a key that was cut short is still masked.
"""

from typing import NamedTuple


class KeyShape(NamedTuple):
    vendors: str
    #: Separated by spaces.
    prefixes: str
    #: The pattern of what follows a prefix.
    rest: str


GITLEAKS_SHAPES = (
    KeyShape("OpenAI, Anthropic", "sk-", r"(?!ssh-|ecdsa-)[\w-]{17,}"),
    KeyShape("Google", "AIza", r"[\w-]{16,}"),
    KeyShape("AWS", "AKIA ASIA ABIA ACCA", r"[A-Z\d]{16}(?![a-z])[A-Z\d]*"),
    KeyShape("Amazon Bedrock", "ABSK bedrock-api-key-", r"[A-Za-z\d+/]{28,}=*"),
    KeyShape("GitHub", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z\d]{16,}"),
    KeyShape("GitHub", "github_pat_", r"\w{16,}"),
    KeyShape("GitLab", "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glagent-", r"[\w-]{16,}(?:\.[a-z\d]{9}\b)?"),
    KeyShape("Slack", "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", r"[\w-]{16,}"),
    KeyShape("Stripe", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", r"[A-Za-z\d]{12,}"),
    KeyShape("Hugging Face, npm, Notion, Linear", "hf_ api_org_ npm_ ntn_ lin_api_", r"[A-Za-z\d]{30,}"),
    KeyShape("Perplexity, Prefect, Doppler", "pplx- pnu_ dp.pt.", r"[A-Za-z\d]{20,}"),
    KeyShape("DigitalOcean, Shopify", "dop_v1_ doo_v1_ dor_v1_ shpat_ shpca_ shppa_ shpss_", r"[A-Za-z\d]{16,}"),
    KeyShape("Databricks, Pulumi, RubyGems, Sentry, Twilio", "dapi pul- rubygems_ sntryu_ SK", r"[a-f\d]{32,}"),
    KeyShape("PyPI, Postman, Heroku, Square, Brevo", "pypi-AgE PMAK- HRKU-AA sq0atp- xkeysib-", r"[\w-]{20,}"),
    KeyShape("Atlassian, Grafana, Sentry, 1Password", "ATATT3 glc_ glsa_ sntrys_ ops_eyJ", r"[\w+/-]{32,}[\w=]*"),
    KeyShape("Vault, PlanetScale, Fly.io, OpenShift", "hvs. hvb. pscale_tkn_ pscale_pw_ fo1_ sha256~", r"[\w-]{24,}"),
    KeyShape("New Relic, Alibaba, age", "NRAK- LTAI AGE-SECRET-KEY-1", r"[A-Za-z\d]{20,}"),
    KeyShape("SendGrid", "SG.", r"[\w-]{20,64}\.[\w-]{20,}"),
    KeyShape("JSON Web Token", "eyJ", r"(?<![_-]eyJ)[\w-]{17,}\.[\w-]{8,}\.[\w-]*"),
)
OTHER_SHAPES = (
    KeyShape("Google OAuth, Tavily, NVIDIA, LangSmith, Pinecone", "GOCSPX- tvly- nvapi- lsv2_ pcsk_", r"[\w-]{16,}"),
    KeyShape("Stripe webhooks, Groq, xAI", "whsec_ gsk_ xai-", r"[A-Za-z\d]{16,}"),
    KeyShape("Replicate", "r8_", r"[A-Za-z\d]{30,}"),
    KeyShape("Google OAuth", "ya29.", r"[\w-]{20,}(?:\.[\w-]+)*"),
)
SHAPES = GITLEAKS_SHAPES + OTHER_SHAPES

#: Every key holds this many letters, digits, `_` and `-` in a row.
SHORTEST_RUN = 20
