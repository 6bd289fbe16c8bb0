// The operators of formulas are exact. They divide as Python does, and a zero divisor gives 0.
const OPERATORS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => b && (a - OPERATORS.mod(a, b)) / b,
  mod: (a, b) => b && ((a % b) + b) % b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a < b ? b : a),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << b,
  shr: (a, b) => a >> b,
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  bit_length: (a) => a && (a < 0 ? -a : a).toString(2).length,
};

/** The lengths and counters of one launch. A term is a number, a name, or "#k" for formula k. */
export class Values {
  #formulas;
  #named = new Map();
  #found = new Map();

  constructor(formulas) {
    this.#formulas = formulas;
  }

  set(name, value) {
    this.#named.set(name, BigInt(value));
    this.#found.clear();
  }

  get(term) {
    return typeof term === "number" ? term : Number(this.#exact(term));
  }

  /** Fills in a message, each of whose parts is text or [term]. */
  text(parts) {
    return parts.map((part) => (Array.isArray(part) ? this.get(part[0]) : part)).join("");
  }

  #exact(term) {
    if (term[0] !== "#") return this.#named.get(term) ?? BigInt(term);
    if (!this.#found.has(term)) {
      const [op, ...args] = this.#formulas[term.slice(1)];
      const value =
        op === "select"
          ? this.#exact(args[this.#exact(args[0]) ? 1 : 2])
          : BigInt(OPERATORS[op](...args.map((arg) => this.#exact(arg))));
      this.#found.set(term, value);
    }
    return this.#found.get(term);
  }
}
