// Values as people read them.

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) => `${shown(number)} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (size) => size < 1e6 ? `${Math.ceil(size / 1e3)} KB` : `${(size / 1e6).toFixed(1)} MB`;
export const quoted = (value) => `“${shown(value)}”`;

export function shown(value) {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "number") return value;
  return value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
}

/** Read 4.5 or 4,5. A number box would drop the comma. 1,000 could be either, and so is NaN. */
export function numberOf(text) {
  return text === "" || /,\d{3}$/.test(text) ? NaN : Number(text.replace(",", "."));
}

export function monthName(month) {
  if (!month) return "No date";
  return new Date(`${month}-15T12:00`).toLocaleString("en", { month: "long", year: "numeric" });
}
