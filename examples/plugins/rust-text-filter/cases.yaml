version: 1
assets: {blocklist: blocklist.txt}
cases:
  - {name: keeps three words, operator: word_count, input: {text: "Don't stop, now"}, dropped: false}
  - {name: drops two, operator: word_count, input: {text: "Stop - now"}, dropped: true}
  - {name: drops a blocked word, operator: blocklist, input: {text: Buy SPAM.}, dropped: true}
  - {name: keeps a longer word, operator: blocklist, input: {text: A spammer}, dropped: false}
  - {name: splits, operator: sentences, input: {text: "One. Two?"}, children: [{text: One.}, {text: "Two?"}]}
