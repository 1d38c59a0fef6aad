import { code, hasAt, isLetter, plainAt } from "./characters";
import { Digits } from "./digits";

/** Sizes of groups that are rare in anything but a phone number, as in 415-555-0132. */
const SHAPES = [334, 1334, 344, 254, 244, 3222, 2322, 3322, 13322, 22222];

/** Words that announce a phone number, and the starts of such words. */
const CUES = ["tel", "tlf", "ph", "mob", "móvil", "cell", "fax", "call", "dial", "text", "sms", "contact", "reach", "handy", "тел"];
const CUE_STARTS = [
  "phon", "telef", "teleph", "tél", "teléf", "mobil", "cellp", "celular", "whatsapp", "hotline", "телефон", "电话", "電話", "手机", "携帯", "전화", "هاتف",
];
const CUE_DISTANCE = 32;

/** Takes the groups of a phone number, if the digits start with one. */
export function takePhone(digits: Digits): bool {
  return digits.takeLongest(hasPhoneForm) || (digits.total >= 6 && followsCue(digits) && digits.takeLongest(mayBePhone));
}

function hasPhoneForm(digits: Digits): bool {
  if (digits.plus >= 0 && isInternational(digits, 0)) return true;
  const hasExitCode = digits.digit(0) == 0 && digits.digit(1) == 0;
  if (hasExitCode && digits.count >= 11 && isInternational(digits, 2)) return true;
  return isNational(digits) && mayBePhone(digits);
}

function mayBePhone(digits: Digits): bool {
  return digits.count >= 6 && digits.count <= 13 && !looksLikeSomethingElse(digits);
}

/** Whether the digits from an index on can be a country's code and a number there. */
function isInternational(digits: Digits, from: i32): bool {
  const count = digits.count - from;
  if (digits.digit(from) == 1) return count == 11;
  const isDecimal = digits.groups == 2 && digits.separator(0) == code(".") && count < 10;
  // One more than the standard's 15, for the 0 in "+49 (0)30".
  return digits.digit(from) != 0 && count >= 7 && count <= 16 && !isDecimal && !endsInAnother(digits);
}

/** Whether the last groups are rather the start of a second number, as in "+44 20 7946 0958 020 7946 0959". */
function endsInAnother(digits: Digits): bool {
  if (digits.separator(digits.groups - 1) == 0) return false;
  for (let group = 0, index = 0; group < digits.groups; index += digits.size(group++)) {
    if (index >= 11 && digits.digit(index) == 0 && digits.separator(group - 1) == code(" ")) return true;
  }
  return false;
}

function isNational(digits: Digits): bool {
  const count = digits.count;
  const first = digits.size(0);
  const hasTrunkZero = digits.digit(0) == 0 && first > 1 && digits.digit(1) != 0;
  const isZipCode = digits.shape == 54;
  if (hasTrunkZero) return digits.groups > 1 ? count >= 9 && !isZipCode : count == 10 || count == 11;
  if (digits.groups == 1) return count == 11 && digits.digit(0) == 1 && digits.digit(1) >= 3; // China's mobiles
  const area = i32(first == 1);
  const hasAreaInBrackets = area < digits.groups - 1 && digits.separator(area) == code(")") && digits.size(area) <= 3;
  return (hasAreaInBrackets && count >= 9) || SHAPES.includes(digits.shape);
}

/** Dates, spans of years, decimal fractions, IP addresses and books' numbers. */
function looksLikeSomethingElse(digits: Digits): bool {
  if (hasAt(digits.text, digits.start - 5, "isbn") || hasAt(digits.text, digits.start - 6, "isbn")) return true;
  const groups = digits.groups;
  const separator = digits.separator(0);
  if (groups == 2) return separator == code(".") || (isYear(digits, 0, 0) && isYear(digits, 1, 4));
  if (groups < 3 || separator == code(" ") || separator != digits.separator(1)) return false;
  if (groups == 4 && separator == code(".") && digits.size(0) <= 3 && digits.size(3) <= 3) {
    return digits.digit(0) > 0 && (digits.size(0) < 3 || digits.digit(0) <= 2);
  }
  const twoGroups = digits.size(0) + digits.size(1);
  return digits.size(1) <= 2 && ((isYear(digits, 0, 0) && digits.size(2) <= 2) || (twoGroups <= 4 && isYear(digits, 2, twoGroups)));
}

function isYear(digits: Digits, group: i32, index: i32): bool {
  if (digits.size(group) != 4) return false;
  const century = 10 * digits.digit(index) + digits.digit(index + 1);
  return century >= 10 && century <= 20;
}

function followsCue(digits: Digits): bool {
  const before = digits.text.slice(max(digits.start - CUE_DISTANCE, 0), digits.start).toLowerCase();
  for (let at = 0; at < before.length; at++) {
    if (isLetter(plainAt(before, at - 1)) || before.charCodeAt(at) < code("a")) continue;
    for (let i = 0; i < CUES.length; i++) {
      if (before.startsWith(CUES[i], at) && !isLetter(plainAt(before, at + CUES[i].length))) return true;
    }
    for (let i = 0; i < CUE_STARTS.length; i++) {
      if (before.startsWith(CUE_STARTS[i], at)) return true;
    }
  }
  return false;
}
