version: 1
cases:
  - name: keeps prose
    operator: gopher_quality
    input:
      text: &prose >-
        The ferry leaves the harbour at seven and reaches the island before noon. Most passengers bring bicycles,
        because the only road runs along the shore to a lighthouse that has been closed for years. In winter the
        crossing is often cancelled, and the people who live there have learned to keep enough flour and fuel for a month.
    dropped: false
  - {name: drops a short text, operator: gopher_quality, input: {text: Click here to log in}, dropped: true}
  - name: takes another language's stop words
    operator: gopher_quality
    params: {min_words: 5, stop_words: [и, на]}
    input: {text: Паром уходит утром и прибывает на остров до полудня.}
    dropped: false
  - {name: names the rule, operator: quality_reason, params: {max_words: 55}, input: {text: *prose}, output: {quality_reason: max_words}}
  - name: finds lists
    operator: quality_reason
    params: {min_words: 1}
    input: {text: "• apples\r\n - pears\u2028• plums"}
    output: {quality_reason: max_bullet_lines}
  - {name: keeps varied prose, operator: gopher_repetition, input: {text: *prose}, dropped: false}
  - {name: drops an empty text, operator: gopher_repetition, input: {text: ""}, dropped: true}
  - name: finds repeated lines
    operator: repetition_reason
    input: {text: "Buy now\nOur offer ends soon\nBuy now\nBuy now"}
    output: {repetition_reason: max_duplicate_lines}
  - name: finds repeated phrases
    operator: repetition_reason
    params: {max_top_ngram_chars: []}
    input: {text: best cheap flights to Rome and best cheap flights to Rome}
    output: {repetition_reason: max_duplicate_ngram_chars}
