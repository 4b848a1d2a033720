// The words of a search, and a pattern that finds them.

/** @param {string} query */
export function termsOf(query) {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/**
 * Finds any of some terms, in either case, as its one group.
 * @param {string[]} terms
 */
export function anyOf(terms, flags = "") {
  return new RegExp(`(${terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, `i${flags}`);
}
