/** Stands for any letter outside ASCII. */
const LETTER = 0x80;

/** The code of a one-character literal, which the compiler works out. */
@inline
export function code(character: string): i32 {
  return <i32>load<u16>(changetype<usize>(character));
}

/** The character at an index as the ASCII one that it resembles, in lower case. It is -1 outside the text. */
@inline
export function plainAt(text: string, index: i32): i32 {
  let c = text.charCodeAt(index);
  if (c >= 0x80) c = plain(c);
  return <u32>(c - 0x41) < 26 ? c | 0x20 : c;
}

function plain(c: i32): i32 {
  if (c >= 0xff01 && c <= 0xff5e) return c - 0xfee0; // full-width forms
  if (c == 0xa0 || (c >= 0x2000 && c <= 0x200b) || c == 0x202f || c == 0x3000) return 0x20;
  if ((c >= 0x2010 && c <= 0x2015) || c == 0x2212 || c == 0x30fc) return 0x2d;
  if (c >= 0x660 && c <= 0x669) return c - 0x630; // Arabic digits
  if (c >= 0x6f0 && c <= 0x6f9) return c - 0x6c0; // Persian digits
  if (c >= 0x966 && c <= 0xdef && <u32>((c & 0x7f) - 0x66) < 10) return (c & 0x7f) - 0x36; // those of India's scripts
  if (c == 0xd7 || c == 0xf7 || c == 0x60c || c == 0x61b || c == 0x61f || c == 0x964) return 0x2c; // signs among the letters
  // Scripts that put no space between words are left out, or an address would take its whole sentence.
  return (c >= 0xc0 && c <= 0xdff) || (c >= 0x1e00 && c <= 0x1fff) ? LETTER : c;
}

@inline
export function isDigit(c: i32): bool {
  return <u32>(c - 0x30) < 10;
}

@inline
export function isLetter(c: i32): bool {
  return <u32>(c - 0x61) < 26 || c == LETTER;
}

export function isOneOf(c: i32, characters: string): bool {
  for (let i = 0; i < characters.length; i++) {
    if (characters.charCodeAt(i) == c) return true;
  }
  return false;
}

/** Whether a word in lower-case ASCII stands at an index, in any case. */
export function hasAt(text: string, index: i32, word: string): bool {
  for (let i = 0; i < word.length; i++) {
    if (plainAt(text, index + i) != word.charCodeAt(i)) return false;
  }
  return true;
}
