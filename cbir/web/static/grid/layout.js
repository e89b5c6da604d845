// Lay photos out in justified rows, in their true proportions. It is arithmetic only, so 100,000 take a moment.

const GAP = 6;
const HEADING = 48;
const NARROW = 720; // pixels of width, below which rows are lower

export class Layout {
  /** Each row has the items from `start` up to `end`. One that begins a section has a `headingTop`. */
  rows = [];
  height = 0;

  constructor(items, width) {
    this.items = items;
    const tallest = width < NARROW ? 150 : 190;
    // A very wide photo would leave too little of the others in its row, and a very tall one no room for its buttons.
    this.shapeOf = ({ shape }) => Math.min(3, Math.max(width < NARROW ? 0.8 : 0.5, shape));
    for (let start = 0, end = 0; start < items.length; start = end) {
      const { section } = items[start];
      let [shapes, height] = [0, Infinity];
      for (; height > tallest && end < items.length && items[end].section === section; end++) {
        shapes += this.shapeOf(items[end]);
        height = (width - GAP * (end - start)) / shapes;
      }
      const headingTop = section !== undefined && section !== items[start - 1]?.section ? this.height : undefined;
      const top = this.height + (headingTop === undefined ? 0 : HEADING);
      this.rows.push({ start, end, headingTop, top, height: Math.min(height, tallest) });
      this.height = top + Math.min(height, tallest) + GAP;
    }
  }

  /** Return the number of the row that has the item at this place. */
  rowOf(place) {
    return this.firstRow((row) => row.end > place);
  }

  rowAt(y) {
    return this.firstRow((row) => row.top + row.height > y);
  }

  boxes({ start, end, top, height }) {
    let left = 0;
    return this.items.slice(start, end).map((item, n) => {
      const box = { item, place: start + n, left, top, height, width: this.shapeOf(item) * height };
      left += box.width + GAP;
      return box;
    });
  }

  /** Return the place that lies most nearly above (-1) or below (1) this one. */
  across(place, direction) {
    const number = this.rowOf(place);
    const [row, next] = [this.rows[number], this.rows[number + direction]];
    if (!next) return place;
    const own = this.boxes(row)[place - row.start];
    return this.boxes(next).findLast((box) => box.left <= own.left + own.width / 2).place;
  }

  firstRow(passes) {
    let [low, high] = [0, this.rows.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (passes(this.rows[middle])) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
