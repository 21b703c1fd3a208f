// Numbers as people type them.

const DECIMAL = /^(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i; // 4.5, 4,5 or 2e-3
const GROUPED = /^[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d*))?$/; // 1,234.5, 1.234,5 or 1 234
const AMBIGUOUS = /^[1-9]\d{0,2},\d{3}$/;

/** The `value` that a text spells, or else the `problem` with it. A lone point is a decimal point. */
export function readNumber(text) {
  const [, sign, digits] = text.trim().match(/^([-−+]?)(.*)$/s);
  const minus = sign && sign !== "+" ? "-" : "";
  if (AMBIGUOUS.test(digits)) {
    const [large, small] = ["", "."].map((mark) => minus + digits.replace(",", mark));
    return { problem: `Is that ${large} or ${small}? Type one of those.` };
  }
  const value = Number(minus + plain(digits));
  return Number.isFinite(value) ? { value } : { problem: "This is not a number." };
}

/** The digits as JavaScript writes them, if they are a number. */
function plain(digits) {
  if (DECIMAL.test(digits)) return digits.replace(",", ".");
  const [isGrouped, separator, fraction] = digits.match(GROUPED) ?? [];
  if (!isGrouped) return NaN;
  const joined = digits.replaceAll(separator, "");
  return fraction === undefined ? joined : joined.replace(",", ".");
}

/** As `readNumber`, for a list of `length` numbers. Here a comma only ever parts two of them. */
export function readVector(text, length) {
  const readings = text.split(/[\s,;[\]]+/).filter(Boolean).map(readNumber);
  const bad = readings.findIndex((reading) => reading.problem);
  if (bad >= 0) return { problem: `Entry ${bad + 1} is not a number.` };
  if (readings.length !== length) return { problem: `This needs ${length} numbers, and has ${readings.length}.` };
  return { value: readings.map((reading) => reading.value) };
}
