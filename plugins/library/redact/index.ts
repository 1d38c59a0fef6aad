import { isCard } from "./cards";
import { Digits } from "./digits";
import { Edit } from "./edit";
import { replaceEmails } from "./emails";
import { takePhone } from "./phones";

class Options {
  /** What to look for. */
  @param({ choices: ["email", "phone", "card"] }) kinds: string[] = ["email", "phone", "card"];
  /** Stands in place of an e-mail address. */
  email: string = "<EMAIL>";
  /** Stands in place of a phone number. */
  phone: string = "<PHONE>";
  /** Stands in place of a payment card's number. */
  card: string = "<CARD>";
}

/** Replaces the e-mail addresses, phone numbers and payment card numbers in a text. */
@transform({ cost: 10 })
function redact(text: string, p: Options): string {
  // Addresses come first, since one may hold a number.
  return replaceNumbers(p.kinds.includes("email") ? replaceEmails(text, p.email) : text, p);
}

function replaceNumbers(text: string, p: Options): string {
  const cards = p.kinds.includes("card");
  const phones = p.kinds.includes("phone");
  const edit = new Edit(text);
  const digits = new Digits(text);
  for (let at = 0; digits.findFrom(at); at = digits.end) {
    // A card is looked for even if it is to stay, or a part of it might pass for a phone number.
    if (digits.takeLongest(isCard)) {
      if (cards) edit.replace(digits.start, digits.end, p.card);
    } else if (phones && takePhone(digits)) {
      edit.replace(digits.startWithSigns, digits.end, p.phone);
    }
  }
  return edit.result();
}
