export { Duplicates } from "./duplicates.js";
export { Label } from "./label.js";
export { Originals } from "./originals.js";
export { Reference } from "./reference.js";
export { Search } from "./search.js";
