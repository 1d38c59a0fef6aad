# Every SDK's test plugin has these operators. `sign` adds the optional `author` to `text`, puts the optional
# `title` in capitals, and writes the text's `length`. `untitled` keeps samples with no `title`.
version: 1
cases:
  - name: takes optional fields
    operator: sign
    input: {text: a, title: b, author: c}
    output: {text: ac, title: B, author: c, length: 2}
  - {name: does without them, operator: sign, input: {text: a}, output: {text: a, length: 1}}
  - {name: takes a later one alone, operator: sign, input: {text: a, author: c}, output: {text: ac}}
  - name: takes a null for none, and leaves it
    operator: sign
    input: {text: a, title: null, author: null}
    output: {text: a, title: null, author: null}
  - {name: needs the others, operator: sign, input: {title: b}, error: '"text"'}
  - name: renames every field
    operator: sign
    fields: {text: body, title: head, author: by, length: size}
    input: {body: a, head: b, by: c, text: x, title: y, author: z}
    output: {body: ac, head: B, size: 2, text: x, title: y}
  - name: swaps two
    operator: sign
    fields: {text: title, title: text}
    input: {text: a, title: bc}
    output: {text: A, title: bc, length: 2}
  - name: takes field and fields together
    operator: sign
    field: body
    fields: {length: size}
    input: {body: a}
    output: {size: 1}
  - {name: refuses them for one field, operator: sign, field: a, fields: {text: a}, input: {a: a}, error: keep one}
  - {name: refuses a name of none of its fields, operator: sign, fields: {titel: a}, input: {text: a}, error: 'did you mean "title"'}
  - {name: refuses a name that no sample has, operator: sign, fields: {title: head}, input: {text: a}, error: 'unknown field "head"'}
  - {name: refuses one name for two, operator: sign, fields: {title: text}, input: {text: a}, error: already uses}
  - {name: refuses the key, operator: sign, fields: {length: key}, input: {text: a}, error: cannot give}
  - {name: refuses on a whole sample, operator: lift, fields: {url: link}, input: {text: a}, error: whole sample}
  - {name: filters by absence, operator: untitled, input: {text: a}, dropped: false}
  - {name: filters by presence, operator: untitled, fields: {title: head}, input: {head: a}, dropped: true}
