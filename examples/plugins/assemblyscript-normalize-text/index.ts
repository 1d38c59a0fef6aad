class Options {
  /** Also turn letters to lower case. */
  lowercase: bool = true;
}

/** Collapses white space, drops invisible characters, and makes quotes and dashes plain. */
@transform({ cost: 10 })
function normalizeText(text: string, p: Options): string {
  const units = new Array<i32>();
  let gap = false;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (isSpace(unit)) {
      gap = units.length > 0;
    } else if (!isInvisible(unit)) {
      if (gap) units.push(0x20);
      gap = false;
      units.push(plain(unit));
    }
  }
  const clean = String.fromCharCodes(units);
  return p.lowercase ? clean.toLowerCase() : clean;
}

function isSpace(c: i32): bool {
  if (c < 0x80) return c == 0x20 || (c >= 0x09 && c <= 0x0d);
  return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) ||
    c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

// The zero-width joiners stay, because they change Persian words and emoji.
function isInvisible(c: i32): bool {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0xad || c == 0x200b || c == 0xfeff;
}

function plain(c: i32): i32 {
  if (c >= 0x2010 && c <= 0x2015) return 0x2d;
  if (c >= 0x2018 && c <= 0x201b) return 0x27;
  if (c >= 0x201c && c <= 0x201f) return 0x22;
  return c;
}
