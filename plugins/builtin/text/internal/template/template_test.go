package template

import (
	"slices"
	"strings"
	"testing"

	"github.com/ardanlabs/jinja"
	"pgregory.net/rapid"
)

// tests/test_text_chat.py holds the rendered text to Jinja2's.

func conversation(roles ...string) []Value {
	return mapped(roles, func(role string) Value {
		return jinja.FromGoValue(map[string]any{"role": role, "content": "said by " + role})
	})
}

func render(t *Template, messages []Value, prompt bool) (*Output, error) {
	var r Renderer
	r.Start(Input{Template: t, Variables: map[string]Value{"tools": jinja.None()}})
	out := new(Output)
	return out, r.Render(out, messages, prompt)
}

const doubled = `{% set ns = namespace(x=['a'], y=['a'], s='a') %}{% for i in range(60) %}`

// refused has templates that must fail, and a part of each one's error.
var refused = map[string]string{
	`{% include '/etc/hostname' %}`:       "reads no file",
	`{% import 'other' as other %}`:       "reads no file",
	"\n\n{{ x|wordwrap }}":                "line 3: the filter wordwrap is not supported",
	`{{ x|map('center') }}`:               "the filter center",
	`{{ x is lower }}`:                    "the test lower",
	`{% call m() %}{% endcall %}`:         "{% call %} is not supported",
	`{{ 'a'.zfill(3) }}`:                  "the method zfill()",
	`{{ '%s' % 1 }}`:                      "%-formatting",
	`{{ {1: 2} }}`:                        "a dict with an int as a key",
	`{{ {}.items }}`:                      "printing a method",
	`{{ ''.__class__ }}`:                  "the attribute __class__",
	`{{ 2147483647 * 2147483647 * 4 }}`:   "past 32 bits",
	`{{ strftime_now('%s') }}`:            `"%s" is not supported`,
	`{% if x %}`:                          "{% endif %} is missing",
	`{{ 'a }}`:                            "a string is not closed",
	`{{ raise_exception('no, thanks') }}`: "line 1: no, thanks",

	`{% set g = messages|select %}{{ g|list }}{{ g|list }}`:                                        "twice",
	`{% for m in messages %}{{ tools }}{% endfor %}{% set tools = 1 %}`:                            "assigning to tools",
	`{% set n = namespace() %}{% for m in messages if not n.a %}{% set n.a = 1 %}{% endfor %}`:     "what its condition reads",
	`{% macro m() %}a{% generation %}b{% endgeneration %}{% endmacro %}{{ m() }}`:                  "does not come next",
	`{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}`:                                              "limit of 64 levels",
	`{% macro m(a=m()) %}{% endmacro %}{{ m() }}`:                                                  "limit of 64 levels",
	`{% for i in range(9999) %}{% for j in range(9999) %}{% break %}{% endfor %}{% endfor %}`:      "limit of 32 MiB",
	`{% set r = range(9999) %}{% for i in r %}{% for j in r %}{% break %}{% endfor %}{% endfor %}`: "steps",

	`{{ range(2000000000)|length }}`:                                    "limit of 100000 items",
	`{{ 'a' * 2000000000 }}`:                                            "limit of 32 MiB",
	`{{ ('a' * 99999).replace('', 'b' * 99999) }}`:                      "limit of 32 MiB",
	`{{ range(99999)|join('b' * 99999) }}`:                              "limit of 32 MiB",
	`{{ [[1]]|tojson(indent=2000000000) }}`:                             "limit of 32 MiB",
	`{{ ('a\n' * 9999)|indent(99999) }}`:                                "limit of 32 MiB",
	`{% set s = 'a' * 99999 %}{% for i in s %}{{ s }}{% endfor %}`:      "output is past the limit of 2 MiB",
	doubled + `{% set ns.s = ns.s + ns.s %}{% endfor %}`:                "limit of 32 MiB",
	doubled + `{% set ns.x = ns.x + ns.x %}{% endfor %}`:                "limit of 32 MiB",
	doubled + `{% set ns.x = [ns.x, ns.x] %}{% endfor %}{{ ns.x }}`:     "limit of 32 MiB",
	doubled + `{% set ns.x = [[ns.x]] %}{% endfor %}{{ ns.x == ns.x }}`: "limit of 64 levels",
	doubled + `{% set ns.x = ns %}{% endfor %}{{ ns.x|tojson }}`:        "cannot write a namespace",

	"{{" + strings.Repeat("(", 9999) + "}}":             "limit of 64",
	"{{" + strings.Repeat("not ", 9999) + "}}":          "limit of 64",
	"{{" + strings.Repeat("-", 9999) + "}}":             "limit of 64",
	"{{x|map(" + strings.Repeat("'map',", 9999) + ")}}": "limit of 64",
	strings.Repeat("{%if x%}", 9999):                    "limit of 64",
	"{{x" + strings.Repeat(".a", 9999) + "}}":           "limit of 200",
	"{{x" + strings.Repeat(" or x", 9999) + "}}":        "limit of 200",
	strings.Repeat(" ", MaxSource+1):                    "limit of 1024 KiB",
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for source, want := range refused {
		compiled, err := Compile(source)
		if err == nil {
			_, err = render(compiled, conversation("user"), false)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got %v, want an error with %q", source, err, want)
		}
	}
}

// checkPrefixes holds what a render says of shorter conversations to their own renders, and counts how often it spoke.
func checkPrefixes(t interface{ Fatalf(string, ...any) }, compiled *Template, messages []Value) (told int) {
	whole, err := render(compiled, messages, false)
	if err != nil {
		return 0
	}
	for _, prompt := range []bool{false, true} {
		var tails [][]byte
		if tail, ok := whole.Tail(); ok && !prompt {
			tails = append(tails, tail)
		}
		for n := range messages {
			end, ok := whole.Prefix(n)
			if !ok {
				continue
			}
			part, err := render(compiled, messages[:n], prompt)
			if tail, ok := part.Tail(); ok && err == nil {
				tails = append(tails, tail)
			}
			for _, tail := range tails {
				if want := slices.Concat(whole.Text[:end], tail); err != nil || string(want) != string(part.Text) {
					t.Fatalf("%d messages give %q and %v, not %q", n, part.Text, err, want)
				}
			}
			told += min(len(tails), 1)
		}
	}
	return told
}

var (
	anywhere = []string{
		"text", "{{messages[0].role}}", "{{(messages[2] or {}).role}}", "{{messages[-1].role}}", "{{messages|length}}", "{{ns.n}}",
		"{%set ns.n=ns.n+1%}", "{{add_generation_prompt}}", "{%if add_generation_prompt%}{{ns.n}}{%endif%}", "{{show(messages)}}",
		"{%set messages=messages[1:]%}", "{{'some' if messages}}", "{%for x in messages%}{{x.role}}{%endfor%}", "{%set ns.m=messages%}",
		"{{ns.m|length}}", "{{'more' if rest}}", "{{rest[0] is defined}}",
	}
	inLoop = []string{
		"{{m.role}}", "{{loop.index}}", "{{loop.last}}", "{{loop.length}}", "{{loop.nextitem}}", "{{loop.previtem}}",
		"{{messages[loop.index]}}", "{{messages[loop.index0-1]}}", "{%if m.role=='tool'%}{{loop.last}}{%endif%}",
		"{%if m.role=='tool'%}{%break%}{%endif%}", "{%if m.role=='user'%}{%continue%}{%endif%}",
	}
)

func TestPrefixesAreThoseOfShorterConversations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := func(pieces []string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 2).Draw(t, "pieces"), "")
		}
		for range 10 {
			compiled, err := Compile("{%set ns=namespace(n=0)%}{%set rest=messages[1:] if messages[0].role=='tool'%}" +
				"{%macro show(all)%}{{all|length}}{%endmacro%}" + some(anywhere) +
				"{%for m in messages%}{{m.content}}" + some(slices.Concat(inLoop, anywhere)) + "{%endfor%}" + some(anywhere))
			if err != nil {
				t.Fatal(err)
			}
			roles := rapid.SliceOfN(rapid.SampledFrom([]string{"user", "assistant", "tool"}), 1, 5).Draw(t, "roles")
			checkPrefixes(t, compiled, conversation(roles...))
		}
	})
}

const chatML = `{% if messages[0].role == 'system' %}{% set messages = messages[1:] %}{% endif %}
{% for m in messages %}{{ m.role + ': ' + m.content }}{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}`

func TestAUsualTemplateTellsItsPrefixes(t *testing.T) {
	compiled, err := Compile(chatML)
	if err != nil {
		t.Fatal(err)
	}
	if told := checkPrefixes(t, compiled, conversation("system", "user", "assistant", "user", "assistant")); told != 6 {
		t.Errorf("it tells %d prefixes, not those of 2, 3 and 4 messages, with and without a prompt", told)
	}
}

// FuzzTemplate looks for a panic, a hang, or a wrong prefix.
func FuzzTemplate(f *testing.F) {
	f.Add(chatML)
	f.Add("{%for m in messages%}" + strings.Join(inLoop, "") + "{%endfor%}")
	f.Add(`{{ {'a': [1.5, "\u00e9"]}|tojson(indent=1)|trim ~ 'a b'.split()[::-1]|sort|map('upper')|join }}{% raw -%} {{ {%- endraw %}{#- #}`)
	f.Add(`{% macro m(a, b=2) %}{% generation %}{{ a // b }}{% endgeneration %}{% endmacro %}{% set x, y = 1, m(**{'a': 4}) %}{{ y }}`)
	f.Fuzz(func(t *testing.T, source string) {
		if compiled, err := Compile(source); err == nil {
			checkPrefixes(t, compiled, conversation("user", "assistant", "user"))
		}
	})
}
