// Values as the page writes them.

export const whole = (number) => number.toLocaleString("en");
export const count = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
export const brief = (number, digits = 6) => String(Number(number.toPrecision(digits)));
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** Only all is 100%, and only none is 0%. */
export function percent(share, decimals = 0) {
  const [text, least] = [(share * 100).toFixed(decimals), 10 ** -decimals];
  if (Number(text) === 0 && share > 1e-9) return `<${least}%`;
  return Number(text) === 100 && share < 1 - 1e-9 ? `>${100 - least}%` : `${text}%`;
}

/** "a, b and c", or with more than `most`, "a, b and 5 more". */
export function listed(texts, most = 3, word = "and") {
  const shown = texts.length > most ? [...texts.slice(0, most - 1), `${texts.length - most + 1} more`] : texts;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} ${word} ${shown.at(-1)}` : shown[0];
}

export const sentence = (error) => capital(error.message);
