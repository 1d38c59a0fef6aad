"""Pieces of templates on which a Jinja library is likely to differ from Python's."""

# ruff: noqa: E501

import random

VARIABLES = {
    "s": "\x1c Straße's ΟΔΟΣ\xa0<b>\n\n ǆ 12\u2028",
    "d": {"b": 1, "A": [1.0, "x\u200b\"'", None], "items": "key", "update": 2, "e": {}},
    "rows": [{"k": "b", "n": 2}, {"k": "A", "n": 1}, {"k": "a", "n": 2.5}, {"n": 0}],
    "words": ["b", "A", "a", "B", ""],
    "tiny": 1e-07,
    "nothing": None,
}

# All of these must render, or be rejected, as in Python.
EXACT = r"""
{{ 'a' ~ 1 + 2 }}
{{ 1 + 2 ~ 'a' }}
{{ 'a' + nothing }}
{{ 'a' + missing }}
{{ missing.a }}
{{ nothing.a }}{{ missing }}{{ nothing }}{{ null }}{{ null is none }}
{% for x in nothing %}{% endfor %}
{{ nothing|length }}
{{ 'a' in nothing }}
{{ 1 in 'a' }}
{{ 1 < 'a' }}
{{ 1 / 0 }}
{{ nothing[1:] }}
{{ missing|tojson }}
{{ words.append(1) }}
{{ d.update({}) }}
{{ missing is iterable }}{{ missing is sequence }}{{ true is number }}{{ namespace() is mapping }}
{{ s|trim }}{{ s|upper }}{{ s|lower }}{{ s.strip().capitalize() }}{{ 'ǆΣ'|capitalize }}{{ s|length }}
{{ [s, d, tiny, 1e16, (1,), (1, 2), missing] }}{{ d|items|list }}{{ d|dictsort }}
{{ d|tojson }}{{ d|tojson(indent=2, sort_keys=true) }}{{ s|tojson(true) }}{{ d|tojson(indent=0) }}
{{ d.items is string }}{{ d['items'] }}{{ d.update }}{{ d['update'] }}{{ d.e['items'] is defined }}
{{ words|sort }}{{ words|sort(true) }}{{ words|unique|list }}{{ words|max }}{{ words|min }}
{{ rows|sort(attribute='n')|map(attribute='k', default='?')|join('-') }}
{% if rows|selectattr('n', 'gt', 9) %}a generator is true{% endif %}
{{ rows|select|length }}
{{ '<' + s|safe + '&' }}{{ '<' ~ s|safe }}{{ s|e }}{{ (s|safe) is string }}
{{ "they're o'k-a(b"|title }}{{ "they're o'k".title() }}{{ s|indent(2, true) }}{{ '<{}>'.format(d) }}
{{ s.split() }}{{ s.split(none, 2) }}{{ s.split('\n', 1) }}{{ s[2:] }}{{ s[::-2] }}{{ s[-3] }}
{{ 7 // -2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 2 * 1.5 }} {{ 'ab' * 2 }} {{ -d.b }} {{ 1 < 2 < 2 }}
{{ '12'|int }} {{ ' 2.7 '|int }} {{ 'x'|int(5) }} {{ nothing|int }} {{ '1e3'|float }} {{ 2.9|int }}
{{ 'a\tb\u00e9\x41\101' "c" }}{{ '}}' }}{{ {'a': {'b': 1}} }}{% raw %} {{ x }}{% endraw %}
{% set a = 1 %}{% for x in words %}{{ a }}{% set a = 2 %}{% endfor %}{{ a }}
{% set b %}{% set c = 1 %}x{% endset %}{{ b }}{{ c }}{% generation %}{% set c = 2 %}{% endgeneration %}{{ c }}
{% for a, b in words %}{% endfor %}
{% for a, b in [[3, 4], (1, 2)] %}{{ b }}{{ loop.revindex }}{{ loop.nextitem }}{% endfor %}
{% for x in words if x > 'B' %}{{ loop.length }}{% else %}none{% endfor %}
{% for x in words %}{% if x == 'A' %}{% continue %}{% elif x == 'B' %}{% break %}{% endif %}{{ x }}{% endfor %}
{% macro m(a, b=a ~ 1) %}{{ a }}{{ b }}{% endmacro %}{{ m(1) }}{{ m(b=2) }}{{ m(**{'a': 3}) }}
{% macro one(a) %}{% endmacro %}{{ one(1, 2) }}
{% set d2 = {} %}{% set d2.a = 1 %}
{% set ns = namespace(d, z=0) %}{% set ns.z = ns.b + 1 %}{{ ns.z }}{{ dict(d.e, y=1, x=2, **d) }}
{{ strftime_now('%d %b %Y, %A %-d %H:%M on day 1 of Jan%%') }}{{ range(5, 0, -2)|list }}
""".strip().splitlines()

ATOMS = """s d rows words tiny nothing missing true 0 1 -2 2.5 'a' '' 'k' 'items' [] {} (1,'a') d.A
    rows[0] range(3) d.keys() (s|safe)""".split()  # noqa: SIM905
FORMS = """@+@; @-@; @*@; @/@; @//@; @%@; @~@; @==@; @!=@; @<@; @>=@; @ in @; @ not in @; @ and @; @ or @
    not @; @ if @ else @; @ if @; (@)[@]; (@)[@:]; (@)[1:]; (@)[:@]; (@).k; (@).b; (@).0; [@,@]; {'k':@}; -(@)
    @|length; @|string; @|trim; @|upper; @|capitalize; @|list; @|first; @|last; @|int; @|float; @|e
    @|tojson; @|default(@); @|default(@,@); @|join(@); @|replace(@,@); @|reverse|list; @|sort; @|max
    @|unique|list; @|dictsort; @|items|list; @|select|list; @|reject('eq',@)|list; @|map('trim')|list
    @|map(attribute=@)|list; @|selectattr('k')|list; @|rejectattr('n','in',@)|list; @|indent(@)
    (@ is string); (@ is mapping); (@ is iterable); (@ is sequence); (@ is number); (@ is defined)
    (@ is none); (@ is callable); (@ is sameas false); (@).get(@); (@).get(@,@); (@).values()|list
    (@).strip(@); (@).split(@); (@).startswith(@); (@).replace(@,@); (@).find(@); (@).join(@)"""


def random_expressions(seed, count):
    rng = random.Random(seed)
    forms = [form.strip() for form in FORMS.replace("\n", ";").split(";")]

    def make(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(ATOMS)
        first, *rest = rng.choice(forms).split("@")
        text = first + "".join(make(depth - 1) + part for part in rest)
        return f"({text})" if rng.random() < 0.7 or " if " in text or "not " in text else text

    return ["{{ " + make(rng.randint(1, 2)) + " }}" for _ in range(count)]


def random_whitespace(seed, count):
    rng = random.Random(seed)

    def tag(opener, inside, closer):
        before = rng.choice(["", "", "-", "+"])
        after = rng.choice(["", "", "-"] + ["+"] * (closer != "}}"))
        return f"{opener}{before} {inside} {after}{closer}"

    def space():
        return "".join(rng.choices([*"  \n\n\tx\xa0\x0c\r", "\r\n"], k=rng.randint(0, 3)))

    def piece():
        return space() + rng.choice(
            [
                tag("{{", "1", "}}"),
                tag("{#", "a comment", "#}"),
                tag("{%", "if true", "%}") + space() + tag("{%", "endif", "%}"),
                "{% raw %}" + space() + tag("{%", "endraw", "%}"),
            ]
        )

    return ["".join(piece() for _ in range(3)) + space() for _ in range(count)]
