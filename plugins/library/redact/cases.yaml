version: 1
cases:
  - name: replaces addresses
    input: {text: "Write to Jane.O'Neil+news@mail.example.co.uk, or <josé@bücher.example>."}
    output: {text: "Write to <EMAIL>, or <<EMAIL>>."}
  - name: replaces disguised addresses
    input: {text: "jane [dot] doe [at] example [dot] org or jane(at)example.org"}
    output: {text: "<EMAIL> or <EMAIL>"}
  - name: replaces an address in a link
    input: {text: "mailto:jane@example.com?subject=Hi /?to=jane%40example.com&x=1"}
    output: {text: "mailto:<EMAIL>?subject=Hi /?to=<EMAIL>&x=1"}
  - name: replaces text with no spaces
    input: {text: "请发邮件到li@example.cn或拨打１３８１２３４５６７８。"}
    output: {text: "请发邮件到<EMAIL>或拨打<PHONE>。"}
  - name: replaces North American numbers
    input: {text: "(415) 555-0132, 1-800-555-0199x12, 415.555.0132 or +14155550132."}
    output: {text: "<PHONE>, <PHONE>x12, <PHONE> or <PHONE>."}
  - name: replaces other countries' numbers
    input: {text: "+44 (0)20 7946 0958; (+33) 1 99 00 12 34; 0049 30 901820; 030/901820; 8 (495) 123-45-67"}
    output: {text: "<PHONE>; <PHONE>; <PHONE>; <PHONE>; <PHONE>"}
  - name: replaces numbers side by side
    input: {text: "Room 12 415-555-0132 415-555-0133 / 020 7946 0958 020 7946 0959"}
    output: {text: "Room 12 <PHONE> <PHONE> / <PHONE> <PHONE>"}
  - name: replaces international numbers side by side
    input: {text: "+44 20 7946 0958 020 7946 0959"}
    output: {text: "<PHONE> <PHONE>"}
  - name: replaces bare digits after a word that announces them
    input: {text: "Order 4155550132 shipped. Call me on 555-0132, Tel. 4155550132"}
    output: {text: "Order 4155550132 shipped. Call me on <PHONE>, Tel. <PHONE>"}
  - name: replaces cards
    input: {text: "4111 1111 1111 1111 12/29, 5555-5555-5555-4444, 3782 822463 10005 and 6011111111111117"}
    output: {text: "<CARD> 12/29, <CARD>, <CARD> and <CARD>"}
  - name: leaves a wrong check digit
    input: {text: "4111 1111 1111 1112"}
    output: {text: "4111 1111 1111 1112"}
  - name: leaves dates, sums and addresses of machines
    input: {text: "On 2024-03-01 09:30 and 01.02.2024 10:15, 192.168.10.24 paid $1,234,567.89 for 1914-1918"}
    output: {text: "On 2024-03-01 09:30 and 01.02.2024 10:15, 192.168.10.24 paid $1,234,567.89 for 1914-1918"}
  - name: leaves codes
    input: {text: "ISBN 0306406152, 978-0-306-40615-7, 0.4111111111111111, +40.7127753, logo@2x.png, @jane, react@18.2.0"}
    output: {text: "ISBN 0306406152, 978-0-306-40615-7, 0.4111111111111111, +40.7127753, logo@2x.png, @jane, react@18.2.0"}
  - name: leaves an empty text
    input: {text: ""}
    output: {text: ""}
  - name: takes kinds and replacements
    params: {kinds: [phone], phone: "[number]"}
    input: {text: "jane@example.com 415-555-0132 4111111111111111"}
    output: {text: "jane@example.com [number] 4111111111111111"}
  - {name: refuses an unknown kind, params: {kinds: [emails]}, input: {text: ""}, error: kinds}
