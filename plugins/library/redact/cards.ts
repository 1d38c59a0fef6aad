import { isOneOf } from "./characters";
import { Digits } from "./digits";

export function isCard(digits: Digits): bool {
  if (!isIssued(10 * digits.digit(0) + digits.digit(1), digits.count)) return false;
  // With a plus right before it, a number that is short enough is a phone's.
  if (digits.count <= 15 && digits.plus == digits.start - 1 && digits.start > 0) return false;
  for (let group = 0; group < digits.groups - 1; group++) {
    if (digits.size(group) < 4 || !isOneOf(digits.separator(group), digits.groups > 2 ? " -." : " -")) return false;
  }
  return passesLuhn(digits);
}

/** Whether some network has numbers of this length with these first two digits. */
function isIssued(prefix: i32, length: i32): bool {
  if (prefix >= 22 && prefix <= 27) return length >= 16; // Mastercard, Mir
  if (prefix == 34 || prefix == 37) return length == 15; // American Express
  if (prefix >= 30 && prefix <= 39) return length >= 14; // Diners Club, JCB
  if (prefix >= 40 && prefix <= 49) return length == 13 || length == 16 || length == 19; // Visa
  if (prefix >= 51 && prefix <= 55) return length == 16; // Mastercard
  if (prefix >= 50 && prefix <= 69) return length >= 12; // Maestro, Discover, UnionPay, RuPay
  if (prefix == 18 || prefix == 21) return length == 15; // JCB's old ranges
  return (prefix == 81 || prefix == 82 || prefix == 97) && length == 16; // RuPay, UnionPay, Troy
}

function passesLuhn(digits: Digits): bool {
  let sum = 0;
  for (let i = 0; i < digits.count; i++) {
    const term = digits.digit(digits.count - 1 - i) << (i & 1);
    sum += term > 9 ? term - 9 : term;
  }
  return sum % 10 == 0;
}
