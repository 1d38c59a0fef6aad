# Each SDK's test plugin has the operator tidy. It puts the roles of messages in upper case, removes their drafts,
# and adds a last message that lists the names of the members that are left. Its operator lift copies meta.a.b.url to url.
version: 1
cases:
  - name: changes members and keeps their order
    operator: tidy
    input:
      messages:
        - struct: {role: user, draft: true, content: é, span: [0, 4, NAME]}
        - struct: {content: [struct: {type: text, "a.b": null}], role: tool, score: {float32: [0.5, 2]}, arguments: {struct: {}}}
    output:
      messages:
        - struct: {role: USER, content: é, span: [0, 4, NAME]}
        - struct: {content: [struct: {type: text, "a.b": null}], role: TOOL, score: {float32: [0.5, 2]}, arguments: {struct: {}}}
        - struct: {summary: {struct: {names: [role, content, span, content, role, score, arguments], done: true, note: null}}}
  - name: no messages
    operator: tidy
    input: {messages: []}
    output: {messages: [struct: {summary: {struct: {names: [], done: true, note: null}}}]}
  - name: a missing member
    operator: tidy
    input: {messages: [struct: {content: hello}]}
    error: role
  - name: a path through a name that has a dot
    operator: lift
    input: {meta: &meta {struct: {a: 1, a.b: {struct: {url: here}}}}}
    output: {url: here, meta: *meta}
