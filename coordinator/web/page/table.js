// A table that sorts by the heading that is clicked.
import { make, makeButton, makeRemark } from "./dom.js";
import { compareNames } from "./format.js";
import { change, view } from "./view.js";
/** @import {Child} from "./dom.js" */

/**
 * @template Row
 * @typedef {{heading: string, value: (row: Row) => number | string, show?: (row: Row) => Child}} Field
 */

const MAX_TABLE_ROWS = 300;

/** @type {<Row>(heading: string, value: (row: Row) => number, format: (value: number) => string) => Field<Row>} */
export const numberField = (heading, value, format) => ({
  heading,
  value,
  show: (row) => format(value(row)),
});

/** @type {(a: number | string, b: number | string) => number} */
const compareValues = (a, b) => (typeof a === "string" ? compareNames(a, `${b}`) : a - +b);

/**
 * It is sorted by the heading `usual` until another is clicked; with "+" before it, rising.
 * @template Row
 * @param {Row[]} rows
 * @param {(Field<Row> | false)[]} allFields
 * @param {string} usual
 * @param {(row: Row) => boolean} [isChosen]
 */
export function makeTable(rows, allFields, usual, isChosen) {
  const fields = allFields.filter((field) => !!field);
  /** @param {string} order */
  const fieldOf = (order) => fields.find(({ heading }) => heading === order.replace("+", ""));
  const order = fieldOf(view.sort) ? view.sort : usual;
  const [sorter, isRising] = [fieldOf(order), order.startsWith("+")];
  const sorted = [...rows];
  if (sorter)
    sorted.sort((a, b) => compareValues(sorter.value(a), sorter.value(b)) * (isRising ? 1 : -1));
  const kinds = fields.map(({ value }) =>
    rows.length && typeof value(rows[0]) === "string" ? "text" : "",
  );
  const headings = fields.map((field, index) =>
    make(
      "th",
      {
        class: kinds[index],
        "aria-sort": field === sorter && (isRising ? "ascending" : "descending"),
      },
      makeButton(
        {},
        () =>
          change({
            sort: ((field === sorter ? !isRising : kinds[index]) ? "+" : "") + field.heading,
          }),
        field.heading,
        field === sorter && (isRising ? " ↑" : " ↓"),
      ),
    ),
  );
  const lines = sorted
    .slice(0, MAX_TABLE_ROWS)
    .map((row) =>
      make(
        "tr",
        { class: isChosen?.(row) && "selected" },
        ...fields.map(({ value, show }, index) =>
          make("td", { class: kinds[index] }, show ? show(row) : `${value(row)}`),
        ),
      ),
    );
  return make(
    "div",
    { class: "table" },
    make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...lines)),
    rows.length > MAX_TABLE_ROWS &&
      makeRemark(`${rows.length - MAX_TABLE_ROWS} more; sort, or narrow the selection.`),
  );
}
