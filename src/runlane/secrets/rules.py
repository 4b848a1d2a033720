"""The ways in which a text can give a secret. The tests run every example.

A rule's pattern leads up to a value. `search` reads that value, quoted or bare, and `values` judges it.
"""

from typing import NamedTuple

from runlane.secrets.names import DESCRIBES_ENTRIES, Secrecy

#: In an example under `masks`, this and nothing else is masked.
X = "Zq81fake"
#: The same, where even a plain word is a secret.
WORD = "swordfish"
#: The same, where several words are.
PHRASE = "otter maple banjo"

_NEVER, _GENERATED, _IRREGULAR, _UNLESS_WORDS, _ALWAYS = Secrecy


class Rule(NamedTuple):
    title: str
    #: What stands before the value. If it has a group, that is the value, or a list of them.
    pattern: str
    #: The most that the syntax allows for a value in quotes, and for one without. A name can allow less.
    quoted: Secrecy
    bare: Secrecy
    masks: tuple[str, ...]
    leaves: tuple[str, ...]
    #: What must stand before the telling name.
    before: str = ""
    #: What the name must hold.
    name: str = ""
    #: For a rule that needs no name, some texts in lower case. Without one of them it cannot apply.
    cues: tuple[str, ...] = ()
    #: If the group is a list, the pattern of an entry. Its last group is the value.
    entry: str = ""


_CLOSE = r"""["'`\]*_]{0,4}[ \t]{0,40}"""  # what can close a name: "name"]  `name`  **name**
# What can stand between a name and its `=`: `: str`, `string`, `As String`, `[]` or `{ get; set; }`.
_TYPE = r"(?::[ ]?[\w.|&'\[\]<>?, ]{1,60}?|string|As[ ]\w{1,20}|\[\d*\]|\{[ getsin;]{1,20}\})[ ]?(?==)"
_SIGN = r"(?:(?:::?|[?+.]|\|\|?|&&|\?\?|//)=|=>|!==?|={1,3}|<<?-|%3D|:(?![:-])|：)"
_ASSIGN = rf"{_CLOSE}(?:{_TYPE})?{_SIGN}(?:\*\*|__)?[ \t]{{0,40}}"
_FIRST_ARGUMENT = r"""(?:"[^"\n]{0,80}"|'[^'\n]{0,80}'|[\w.]{1,40}),\s{0,40}"""
_WHOSE = r"(?:[ ](?:for|of|on|to|in|I|you|we)(?:[ ]\S{1,40}){1,5}?)"  # the password *for the admin*
_VERB = (
    r"(?:[ ](?:is|was|be|now|been|has|(?:set|changed|reset) to|provided|used|should|will|would|might|may|must"
    r"|probably|currently|still|here|below))+"
)
_ENDS_LINE = r"[ \t]*(?:[ ]\#|[\r\n]|\Z)"
_STARTS_LINE = r"(?:\A|\n)[ \t-]*"
_TWO_STRINGS = r"""[ ]=[ ]\(?(?=["'][^"'\n]{0,80}["'],[ ]["'])"""
_PASSWORD = r"(?i)(?:pass(?:word|wd|phrase)?|pwd?)\Z"
# Not a word with one of the endings of what is said about a password: `encrypted`, `mandatory`, `plaintext`.
_ODD = (
    r"(?![a-z]*(?:ed|ing|[ai]ble|ly|[ao]ry|al|ive|[ae]nt|ous|ful|less|ic|ure|ect|[ae]te|[dt]en|ard?|ion|[ae]nce|[^s]s"
    r"|text|case|where|ever|match|out|empty)\b)"
)
_JOINED_WORDS = r"[a-z]{4,12}(?:-[a-z]{4,12}){2,6}"
# Words that make a line a sentence or an expression.
GRAMMAR = r"(?:a|an|the|of|to|for|in|is|if|or|and|not|with|as|by|from|that|new|await|yield|optional|string|user)\b"
# From a program's name to a later option, in a command line or in a list of arguments.
_LATER = (
    r"""(?:[ ][^\n|;&]{0,200}?(?<=[ ])|["'](?:,\s{0,40}(?:f?"[^"\n]{0,80}"|f?'[^'\n]{0,80}'|[\w.()]{1,40})){0,20}?"""
    r""",\s{0,40}["']|(?:\n[ ]{0,40}-[ ].{1,80}){0,20}?\n[ ]{0,40}-[ ]["']?)"""
)
_NEXT = r"""(?:[ ]|["'],\s{0,40}(?=["'])|["']?\n[ ]{0,40}-[ ])"""  # from an option to its value
_ATTACHED = r"""(?!["'](?:[,+\])]|\s))"""  # the option does not end an item of a list
_MAP = rf"{_CLOSE}(?:{_TYPE})?{_SIGN}[ ]?\{{([^{{}}]{{1,2000}})"
_ENTRY = rf"""(?<![\w-])(?!{DESCRIBES_ENTRIES}["' :=])[\w-]{{1,80}}["']?[ ]?(?::|=>?)[ ]?"""
_QUOTED_ENTRY = rf"""{_ENTRY}(["'])((?:\\.|(?!\1)[^\\\n])*)\1"""

#: Each is tried where a telling name ends.
AFTER_A_NAME = (
    Rule(
        "assignment",
        rf"(?!{_TWO_STRINGS}){_ASSIGN}",
        before=r"(?<!\d{12}:)(?<!:\*:)",  # not within an ARN
        quoted=_ALWAYS,
        bare=_UNLESS_WORDS,
        masks=(
            *(f'api_key: str = "{WORD}"', f"'password' => '{WORD}'", f"**API Key:** {X}", f"token={X}&page=2"),
            *(f"SECRET_KEY_BASE ||= '{WORD}'", f"password &&= '{WORD}'", f"$secret .= '{WORD}'", f"TOKEN ::= {X}"),
        ),
        leaves=('input("Password: ")', "token = lexer.next()", "password: Optional[str] = None", 'token="USDC"'),
    ),
    Rule(
        "assignment of two values",
        rf"{_TWO_STRINGS}{_FIRST_ARGUMENT}|,[ ][\w.]{{1,40}}{_TWO_STRINGS}",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'user, password = "bob", "{WORD}"', f"secret, region = '{WORD}', 'eu'"),
        leaves=('user, password = line.split(":")',),
    ),
    Rule(
        "shell variable",
        r"""=(?![\w.]{0,80}(?:[()\[]|,\s))([^\s"'`$;\\][^\s"'`;]{0,200}?)(?=[\s"'`;]|[&,][\w.-]{1,40}=|&&|\\[nr"]|\Z)""",
        name=r"\A[A-Z][A-Z\d_]*\Z",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"DB_PASSWORD={WORD} ./run",),
        leaves=("DB_PASSWORD=$PW ./run", "API_KEY=your-key-here", "dict(API_KEY=given, retries=2)"),
    ),
    Rule(
        "query, connection string or properties file",
        rf"""=(?=[\w-]{{1,80}}(?:["'&;]|[ ][\w.]{{1,40}}=|[ ]-|{_ENDS_LINE}))""",
        before=r"\A|[\s?&;=\"'`]",
        name=r"\A(?!self\.|this\.)",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"/login?password={WORD}&next=1", f"Server=db;Password={WORD};", f"tool --password={WORD} -v"),
        leaves=("connect(user=name, password=given)", "password=db_password"),
    ),
    Rule(
        "line of a config file",
        rf"(?::[ ]+(?=[a-z\d])|[ ]+=[ ]+(?=\d|\w+-\w+-))([a-z\d-]{{4,60}}){_ENDS_LINE}",
        before=_STARTS_LINE,
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"db:\n  password: {WORD}\n  port: 1",),
        leaves=("  password: string", "Password: mandatory", "Forgot your password: click", "password = given"),
    ),
    Rule(
        "line of an INI file",
        rf"[ ]=[ ]([\w-]{{4,200}}){_ENDS_LINE}",
        before=r"(?:\A|\n)\[[\w .-]+\]\r?\n(?:.*\n)*",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"[db]\nuser = bob\npassword = {WORD}",),
        leaves=("user = bob\npassword = given",),
    ),
    Rule(
        "YAML block of one word",
        rf":[ ][|>]-?\r?\n[ ]{{1,40}}([\w-]{{4,200}}){_ENDS_LINE}",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"secret: |\n  {WORD}\nport: 1",),
        leaves=("secret: |\n  Where to find one",),
    ),
    Rule(
        "passphrase on a line of a config file",
        rf"(?::|[ ]?=)[ ]((?:(?!{GRAMMAR})[a-z]{{3,12}}[ ]?\b){{3,8}})(?<=\w){_ENDS_LINE}",
        before=_STARTS_LINE,
        name=_PASSWORD,
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"password = {PHRASE}", f"db:\n  passphrase: {PHRASE}\n"),
        leaves=("password = given or default", "password: what the server expects"),
    ),
    Rule(
        "directive of a server or a Makefile",
        rf"[ \t]{{1,40}}(?:\?=[ ])?{_ODD}([a-z][\w-]{{5,60}}){_ENDS_LINE}",
        before=_STARTS_LINE,
        name=r"_|\w{4}(?:pass|pw|auth)\Z",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"requirepass {WORD}", f"API_TOKEN ?= {WORD}"),
        leaves=("password policy", "db_password string", "refresh_token rotation"),
    ),
    Rule(
        "variable or login with no sign",
        rf"[ ]([a-z][\w-]{{5,60}}){_ENDS_LINE}",
        before=r"\b(?:ENV|setenv|setx|set[ ]-\w+|login[ ]\S+)[ ]",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"setenv DB_PASSWORD {WORD}", f"machine x login bob password {WORD}"),
        leaves=("ENV DB_PASSWORD $GIVEN",),
    ),
    Rule(
        "value on the next line",
        rf"{_WHOSE}?(?:{_VERB})?{_CLOSE}[:=](?:\*\*)?[ ]?(?:[|>]-?|[(\[\\])?\s{{1,80}}(?:```\w*\s+|-[ ])?"
        r"(?![\w.-]{1,80}[ ]?[:=][ \n])",
        quoted=_IRREGULAR,
        bare=_IRREGULAR,
        masks=(f"password: |\n  {X}", f"Your token:\n```\n{X}\n```"),
        leaves=("if not password:\n    return", "credentials:\n  oauth2client: x"),
    ),
    Rule(
        "wrapped in a call or a list",
        rf"(?:{_ASSIGN}(?:new[ ])?(?:[\w.:\[\]]{{0,40}}[(\[{{]){{1,2}}|{_ASSIGN}ConvertTo-SecureString|\()"
        r"\s{0,40}(?:default=|value=)?",
        quoted=_IRREGULAR,
        bare=_NEVER,
        masks=(f'api_key=SecretStr("{X}")', f'conn.setPassword("{X}")', f'"api_keys": ["{X}"]'),
        leaves=('api_key = config.get("openai")', 'secret = data.decode("base64")'),
    ),
    Rule(
        "wrapped in a type of string",
        rf"{_ASSIGN}(?:(?:new[ ])?(?:Secret\w{{0,6}}|String|Some)(?:::from|::new)?\(|ConvertTo-SecureString[ ])",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'password = SecretStr("{WORD}")', f'let secret = String::from("{WORD}");'),
        leaves=("password = SecretStr(given)",),
    ),
    Rule(
        "only argument of a setter",
        r"""\((?=["'][^"'\n]{1,200}["']\))""",
        name=r"(?:\A|\.)(?:[sS]et|[wW]ith)[A-Z_]",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'user.set_password("{WORD}")',),
        leaves=('get_secret("billing")', "setSecret('visible')", 'keyring.set_password("mail", user, given)'),
    ),
    Rule(
        "typed into a form",
        r"""\]?["']\)\.(?:type|fill|send_keys|sendKeys)\(""",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f"page.getByLabel('Password').fill('{WORD}')", f"cy.get('[name=password]').type('{X}')"),
        leaves=("page.getByLabel('Password').fill(given)",),
    ),
    Rule(
        "in braces",
        rf"(?:{_ASSIGN}qq?|=)\{{([^\s{{}}(\[]{{1,200}})\}};",
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"UID=bob;PWD={{{X}}};", f"my $secret = q{{{X}}};"),
        leaves=("UID={user};PWD={password};",),
    ),
    Rule(
        "default or value of a variable",
        r"""["'],\s{0,40}(?:default=)?""",
        before=r"""(?:(?i:env)(?:iron)?(?:\.get|\.fetch|\.setdefault)?|define|[pP]roperty|config|\.put|\.fill)\(["']#?""",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'os.environ.get("API_KEY", "{WORD}")', f"define('DB_PASSWORD', '{WORD}')"),
        leaves=('os.getenv("API_KEY", "")',),
    ),
    Rule(
        "next argument",
        r"""["'],\s{0,40}(?:default=)?""",
        before=r"""(?:[(\[{]\s*|\S[ ]?)b?["'][^"'\n]*""",  # not in a list that has a line for each item
        quoted=_IRREGULAR,
        bare=_NEVER,
        masks=(f'[("X-Api-Key", "{X}")]', f'page.fill("#password", "{X}")'),
        leaves=('fields = ["password", "address_2"]', '[\n  "GetUser",\n  "GetToken",\n  "Route53List"\n]'),
    ),
    Rule(
        "default in a shell or in Spring",
        r"(?::?[-=]|:(?=[A-Za-z]))([^\s}]{1,200})\}",
        before=r"\$\{",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"${{DB_PASSWORD:-{WORD}}}", f"${{db.password:{WORD}}}"),
        leaves=("${DB_PASSWORD:-}", "${DB_PASSWORD:?is required}"),
    ),
    Rule(
        "user and password",
        rf"(?:{_ASSIGN})?[\w.]{{0,40}}[(\[]\s{{0,40}}{_FIRST_ARGUMENT}",
        name=r"(?i)auth|cred|pass",
        quoted=_IRREGULAR,
        bare=_NEVER,
        masks=(f"credentials = ['bob', '{X}']", f'new NetworkCredential("bob", "{X}")'),
        leaves=("auth=(user, password)", "Token(kind, 'name')"),
    ),
    Rule(
        "name, then value",
        r"""["']?(?:[,;]?\s{1,80}|,|[ ]?\{[^{}]{0,200}?)["']?"""
        r"""[\w:]{0,20}(?:[vV]alue|default)["']?[ ]{0,20}[:=][ ]?""",
        quoted=_ALWAYS,
        bare=_UNLESS_WORDS,
        masks=(f"- name: DB_PASSWORD\n  value: {X}", f'<add key="Password" value="{WORD}"/>'),
        leaves=("- name: DB_PASSWORD\n  valueFrom: x", '<input name="password" value="">'),
    ),
    Rule(
        "field of a form, then its text",
        r"""(?:["']?\]|[ _-]?(?i:field|input|(?:text)?box))?["'],\s{0,40}"""
        r"""(?:["']?\w{1,20}["']?[:=][ ]?[^\s,]{1,40},\s{0,40})?"""
        rf"""["']?text["']?[ ]?[:=][ ]?(?!["'](?:\w+[ ]){{0,8}}(?:must|too|{GRAMMAR}))""",
        before=r"""(?:field|label|selector|element|\{\s*["']?name)["']?[ ]?[:=][ ]?["'][^"\n]*""",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'{{"field": "password", "text": "{WORD}"}}', f"fill(selector='#password', text='{WORD}')"),
        leaves=('{"field": "password", "text": "must be longer"}', '{"label": "Password", "text": "Password"}'),
    ),
    Rule(
        "XML element",
        r"""(?:[ ][^<>]{0,200}|["']|</\w{1,20}>\s{0,80}<(?:string|value))?>"""
        r"""\s{0,40}(?:<value>|<!\[CDATA\[)?([^\s<\]]{1,4000}(?:[ ][a-z]{3,12}){0,7})(?:\]\]>)?"""
        r"\s{0,40}</(?!label|a>|t[hd])",
        before=r"""<|<key>|<name>|<\w{1,20}:|(?:name|key)=["']""",
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"<password>{PHRASE}</password>", f'<entry key="db.password">{X}</entry>'),
        leaves=("usage: login <password> <host>", "<password>${pw}</password>"),
    ),
    Rule(
        "option of a command",
        r"""(?:[ ]+(?:pass:)?|["'],\s{0,40}|["']?\r?\n[ ]{0,40}-[ ])"""
        rf"""(?=["'][^-]|(?![A-Z][a-z]+\s|[A-Z][a-z]+\Z)[A-Za-z\d][\w!#%*@^+-]{{0,200}}(?:[ ]-|{_ENDS_LINE}))""",
        name=r"\A--?(?!no-)[a-zA-Z]",
        quoted=_ALWAYS,
        bare=_ALWAYS,
        masks=(f"login --password {WORD} --quiet", f"['login', '--api-key', '{WORD}']", f"- --token\n- {X}"),
        leaves=("the --password option is gone", "--password PASSWORD", "--no-password file", "--api-key Override"),
    ),
    Rule(
        "Authorization header",
        rf"""(?:{_ASSIGN}|["'],[ ]*)[bf]?["'`]?[A-Za-z][\w-]{{1,20}}[ ]+([\w.~+/=:-]{{8,}})(?<![.:])""",
        name=r"(?i)auth",
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"Authorization: Api-Key {X}", f'{{"Authorization": "Basic {X}"}}'),
        leaves=("Authorization: a manager must approve", 'Authorization: Bearer $TOKEN"'),
    ),
    Rule(
        "Cookie header",
        rf"""(?:{_ASSIGN}|["'],[ ]*|[ ])[bf]?["'`]?((?:[\w.-]{{1,80}}=[^\s;"'\\]{{0,4000}};?[ ]?){{1,50}})""",
        name=r"(?i)cookie",
        entry=r"=([^\s;]+)",
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"Cookie: theme=dark; sid={X}; lang=en",),
        leaves=("Cookies: flour, sugar",),
    ),
    Rule(
        "session in a dict of cookies",
        rf"""{_ASSIGN}\{{[^{{}}]{{0,200}}?(?i:sess|sid)\w{{0,20}}["']?:[ ]?""",
        name=r"(?i)cookie",
        quoted=_IRREGULAR,
        bare=_NEVER,
        masks=(f'cookies={{"lang": "en", "session": "{X}"}}',),
        leaves=('cookies={"session": given}',),
    ),
    Rule(
        "prose",
        rf"""["'`*]{{0,2}}(?:{_WHOSE}?{_VERB}:?|{_WHOSE}:|[ ]\([^()\n]{{1,30}}\):)[ ](?:\*\*)?""",
        quoted=_UNLESS_WORDS,
        bare=_UNLESS_WORDS,
        masks=(f"the password for bob is {X}.", f"Incorrect API key provided: {X}"),
        leaves=("the password is incorrect", "the token is base64-encoded", "the secret is 32-byte"),
    ),
    Rule(
        "set in prose",
        rf"`?{_WHOSE}?[ ]to[ ]",
        before=r"(?i:\b(?:(?:re)?set|setting|chang(?:ed?|ing)|updated?|rotated?))(?:[ ][\w']{1,20}){0,3}[ ]`?",
        quoted=_ALWAYS,
        bare=_UNLESS_WORDS,
        masks=(f"I changed the password to {X} today", f'reset the password to "{PHRASE}"'),
        leaves=("send the API key to server01",),
    ),
    Rule(
        "password made of words, in prose or a table",
        rf"""{_CLOSE}(?:(?<=[ ])(?:\||->)|:|(?<![ ]){_WHOSE}?{_VERB}:?|{_WHOSE}:)(?:\*\*)?[ ]{{1,40}}["'`]?"""
        rf"""({_JOINED_WORDS}|{_ODD}[a-z]{{9,40}}(?=["'`]|[.,](?:\s|\Z)|[ ]+\||{_ENDS_LINE}))(?![\w(-])""",
        name=_PASSWORD,
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"my password is {WORD}, I think", f"**Password:** {WORD}", f"| Password | {WORD} |"),
        leaves=("the password is mandatory.", "the password is somewhere.", "Bad password: mismatch"),
    ),
    Rule(
        "next word or table cell",
        r"""["'`*]{0,2}(?:[ ]*\||[ ](?:[-–—→]|->|--body|--value))?[ \t]{1,40}(?:\*\*)?""",
        name=r"\A(?![A-Z][a-z]+[A-Z]|[Aa]uth\Z|(?!user )\w+ [Pp]ass\Z)",  # not a class, a topic or a verb
        quoted=_IRREGULAR,
        bare=_IRREGULAR,
        masks=(f"sent Bearer {X} to it", f"| API key | {X} |", f"ENV TOKEN {X}"),
        leaves=("the bearer of bad news", "secret prod-db-2 was not found"),
    ),
    Rule(
        "after signs alone",
        r"(?:[^\w\s,;.\\]{1,6}|\.(?:set|value)\b|\s{1,2}){1,6}?(?=[\"'`]\w)",
        name=r"\A(?![A-Z][a-z]+[A-Z]|\w+ [Pp]ass\Z)",
        quoted=_IRREGULAR,
        bare=_NEVER,
        masks=(f'string secret{{"{X}"}};', f"### Token\n\n`{X}`"),
        leaves=('tokens["ident_2"]', 'send(password, "address2")'),
    ),
    Rule(
        "generated value a few words on",
        r"(?:[^\w\n,;.\\]{1,4}(?!(?i:\w{0,20}(?:id|name|hash)|at|by|commit|for|from|in|of|on|request|sha|to)\b)"
        r"[A-Za-z]{1,12}){0,3}?[^\w\n,;.\\]{1,4}(?!-)(?=[\w+/-]{16})(?![\da-f-]{36}(?![\w-])|[a-z]{2,10}_)",
        name=r"(?i)pass|secret|token|api.?key",
        quoted=_NEVER,
        bare=_GENERATED,
        masks=(f"your API key looks like {X * 3}",),
        leaves=("the token belongs to 9f86d081884c7d659a2f", "auth failed, commit 9f86d081884c7d659a2f"),
    ),
    Rule(
        "in quotes after `is`, `or` or `password`",
        r"""[ ](?:is|was)[ ]|["')\]]{0,2}[ ](?:\|\||\?\?|\?:|or(?<=\)[ ]or))[ ]|(?<=(?i:password))[ ](?!`)""",
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'the password is "{WORD}"', f'env.API_KEY || "{WORD}"', f"CREATE ROLE bob PASSWORD '{WORD}'"),
        leaves=('the secret "billing" was not found',),
    ),
)

#: These also apply to a list of arguments in a row.
COMMANDS = (
    Rule(
        "login given to curl",
        rf"""curl(?:[ ](?:[^\n]|\\\n){{0,400}}?(?<=[ ])|{_LATER})(?:-u{_NEXT}?|--(?:proxy-)?user(?:=|{_NEXT}))"""
        r"""["']?[^\s:]{0,100}:([a-z]+(?:[ ][a-z]+){1,7}(?=["'])|[^\s"'\\]+)""",
        cues=("curl",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"curl -u admin:{WORD} https://x.example", f"curl --user 'bob:{PHRASE}' x", f'["curl", "-u", "a:{X}"]'),
        leaves=("curl -u user:password https://x.example", "docker run -u 1000:1000 image"),
    ),
    Rule(
        "short option of a database or login client",
        rf"""(?x)\b(?:
            (?:mysql\w{{0,8}}|mariadb) {_LATER} -p{_ATTACHED}
          | redis-cli {_LATER} -a{_NEXT}
          | ldap[a-z]{{3,8}} {_LATER} -w{_NEXT}
          | (?:sshpass|login|mongo\w{{0,8}}|sqlcmd|twine|zip|unzip) {_LATER} -[pP] (?:{_NEXT}|{_ATTACHED})
            (?![ ]?[\d:]+\s|["']\d+:\d+["'])
          | smbclient {_LATER} -U{_NEXT} ["']?[\w.]{{1,40}}%
          | openssl {_LATER} pass:
          | htpasswd [ ]-[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} [ ]\S{{1,200}} [ ]\S{{1,80}} [ ]
        )""",
        cues=(
            *("mysql", "mariadb", "redis-cli", "ldap", "sshpass", "login", "mongo", "sqlcmd", "twine", "zip"),
            *("smbclient", "openssl", "htpasswd"),
        ),
        quoted=_ALWAYS,
        bare=_ALWAYS,
        masks=(
            *(f"mysql -u root -p{WORD} shop", f"docker login -u bob -p {X}", f"redis-cli -a '{X}' ping"),
            *(f'["mysql", "-u", user, "-p{WORD}"]', f"run(['sshpass', '-p', '{PHRASE}'])", f"- mysql\n- -p{WORD}"),
        ),
        leaves=(
            *("mysql -u root -p shop", "docker run --name mongo -p 27017:27017 mongo", "mkdir -p build2"),
            *('["mysql", "-p", "shop"]', '["mysql", "-p"+given]', '["--name", "mongo", "-p", "27017:27017"]'),
        ),
    ),
)

#: Each is looked for in the whole text, if that holds one of its cues.
ANYWHERE = (
    Rule(
        "value before its name",
        r"""(?<![^\s"'`])([\w!#%*@^&+~-]{6,200})["'`]?[ ][ai]s[ ]the[ ](?:\w{1,20}[ ])?(?:password|API[ ]key)\b""",
        cues=("password", "api key"),
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"Use {X} as the password.", f"`{X}` is the API key"),
        leaves=("argument is the password",),
    ),
    Rule(
        "text, then the field of a form",
        r"""\btext["']?[ ]?[:=][ ]?["']([^\s"']{1,200})["'],\s{0,40}["']?(?:field|label|selector|element)["']?"""
        r"""[ ]?[:=][ ]?["'][^"\n]{0,40}(?i:password|secret|api.?key)["'\]]""",
        cues=("text",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f'{{"text": "{WORD}", "field": "password"}}',),
        leaves=('{"text": "Paris", "field": "city"}',),
    ),
    Rule(
        "login in a URL",
        r"""://[^\s/:"'<>]{0,100}:(?!\d+[/?#])([^\s"'<>@]{1,200}(?:@[^\s"'<>@/,]{1,100}){0,3})@[\w\[${]""",
        cues=("@",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"postgres://bob:{WORD}@db/shop", f"redis://:{X}@db"),
        leaves=("postgres://user:password@localhost/db", "https://example.com:8080/a@b"),
    ),
    Rule(
        "token as the user of a URL",
        r"://([\w-]{16,400})(?::|:x-oauth-basic)?@",
        cues=("@",),
        quoted=_NEVER,
        bare=_GENERATED,
        masks=(f"https://{X * 3}@git.example/repo",),
        leaves=("ssh://continuous-integration@git.example",),
    ),
    Rule(
        "Authorization header with a usual scheme",
        r"""(?i)authorization["'\]]{0,2}[ ]?[:=,][ ]?[bf]?["']?(?:bearer|basic|token)[ ]([\w.~+/=-]+)(?=["'\r\n]|\Z)""",
        cues=("authorization",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"curl -H 'Authorization: Bearer {WORD}'",),
        leaves=("Authorization: Bearer TOKEN", "Authorization: Basic access is enough"),
    ),
    Rule(
        "key or signature in a query",
        r"(?i)[?&;](?:key|sig|(?:x-amz-|x-goog-)?signature)=([\w%.~+/=-]+)",
        cues=("key=", "sig=", "signature="),
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"/v1?alt=json&key={X}", f"/blob?sv=1&sig={X}&x=1"),
        leaves=("/settings?key=colour",),
    ),
    *COMMANDS,
    Rule(
        "login in a DSN that names its protocol",
        r""":(?<=\w:)(?!//)([^\s"'`]{1,200}?)@(?:(?:tcp[46]?|unix|cloudsql)\(|/\w+(?![\w/.]))""",
        cues=("@",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"bob:{WORD}@tcp(db:3306)/shop", f"DSN=bob:{X}@unix(/run/db.sock)/shop", f"bob:{WORD}@/shop"),
        leaves=("user:password@tcp(localhost)/db", "%s:%s@tcp(%s)/%s"),
    ),
    Rule(
        "login before a host and its port or database",
        r"""(?<![^\s"'`=(])(?!mailto:|sips?:)(?:[\w.-]{1,60}:|(?:jdbc:oracle:\w+:|sqlplus[ ])\w{1,60}/)"""
        r"""([^\s"'`/:@]{1,200})"""
        r"@(?://)?[A-Za-z\d][\w.-]{0,100}(?::\d{2,5}\b|(?<!\.\d)/\w)",
        cues=("@",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"bob:{WORD}@db.example:5432/shop", f"bob:{X}@localhost/shop", f"sqlplus bob/{X}@db:1521/shop"),
        leaves=("mailto:robert1984@example.com", "python:bookworm12@sha256:41ab", "npm:base32x@1.2.0/index.js"),
    ),
    Rule(
        "entries of a map of secrets",
        rf"(?i:secrets|passwords|api[_-]?keys){_MAP}",
        cues=("secrets", "passwords", "keys"),
        entry=_QUOTED_ENTRY,
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f'{{"secrets": {{"db": "{WORD}", "mail": "{PHRASE}"}}}}', f"API_KEYS = {{maps: '{WORD}'}}"),
        leaves=('{"secrets": {"provider": "vault", "mount_path": "apps"}}', "secrets = {'db': given}"),
    ),
    Rule(
        "entries of a map of tokens",
        rf"(?i:tokens){_MAP}",
        cues=("tokens",),
        entry=_QUOTED_ENTRY,
        quoted=_NEVER,
        bare=_UNLESS_WORDS,
        masks=(f'{{"tokens": {{"github": "{X}"}}}}',),
        leaves=('{"tokens": {"input": "120.5k", "encoding": "cl100k_base"}}', "tokens = {'plus': 'operator'}"),
    ),
    Rule(
        "entries of a YAML block or an INI section of secrets",
        r"(?i:secrets|passwords|api[_-]?keys|tokens)(?::(?=\r?\n[ ])|\])"
        r"((?:\r?\n[ ]{0,40}[\w-]{1,80}[ ]?[:=][ ].+){1,50})",
        cues=("secrets", "passwords", "keys", "tokens"),
        entry=rf"""(?m)^[ ]*{_ENTRY}["']?([^\s"']+)["']?\r?$""",
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"tokens:\n  github: {X}", f'[secrets]\nregion = "eu"\ndb = "{X}"'),
        leaves=("secrets:\n  name: release2024\n  create: true",),
    ),
    Rule(
        "password piped to a command",
        r"""echo[ ](?:-n[ ])?["']?([^\s"']{1,400})["']?[ ]?\|[^\n|]{0,200}(?:--password-stdin|--with-token|sudo -S)""",
        cues=("--password-stdin", "--with-token", "sudo -s"),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f'echo "{WORD}" | docker login --password-stdin',),
        leaves=('echo "$PW" | docker login --password-stdin',),
    ),
    Rule(
        "login call",
        rf"(?:getConnection\({_FIRST_ARGUMENT}|(?:[lL]ogin|(?:Basic|Digest)Auth|\bauth[ ]?=[ ]?)\()" + _FIRST_ARGUMENT,
        cues=("getconnection(", "login(", "auth(", "auth=", "auth ="),
        quoted=_ALWAYS,
        bare=_NEVER,
        masks=(f'smtp.login("bob", "{WORD}")', f"get(url, auth=('bob', '{WORD}'))"),
        leaves=("smtp.login(user, password)", "auth=('user', 'pass')"),
    ),
    Rule(
        "SQL account",
        r"(?:IDENTIFIED(?:[ ]WITH[ ]\w+)?[ ]BY|identified[ ]by(?=[ ]'[^'\s]{1,100}';))[ ]",
        cues=("identified ",),
        quoted=_ALWAYS,
        bare=_IRREGULAR,
        masks=(f"CREATE USER bob IDENTIFIED BY '{WORD}'",),
        leaves=("rows are identified by 'name' alone",),
    ),
    Rule(
        "webhook",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
        cues=("hooks",),
        quoted=_NEVER,
        bare=_IRREGULAR,
        masks=(f"https://hooks.slack.com/services/{X * 3}",),
        leaves=("https://hooks.slack.com/services/YOUR/WEBHOOK/URL/HERE",),
    ),
    Rule(
        "private key in PEM form",
        r"-----BEGIN[ A-Z\d]{0,20}PRIVATE KEY(?: BLOCK)?-----\s+(?:[\w-]+: [^\n]{1,80}\s+){0,3}"
        r"([A-Za-z\d+/=]{8,}(?:\s+(?:[A-Za-z\d+/=]{40,}|[A-Za-z\d+/=]{1,39}(?=\s+(?:=\S{4}\s+)?-----END)))*)",
        cues=("private key",),
        quoted=_NEVER,
        bare=_ALWAYS,
        masks=(f"-----BEGIN RSA PRIVATE KEY-----\n{X}\n-----END RSA PRIVATE KEY-----",),
        leaves=('if "-----BEGIN PRIVATE KEY-----" in text:\n    work()',),
    ),
)

RULES = AFTER_A_NAME + ANYWHERE
