// The user's cubes, pairs and jobs. Lists always come from the service; a record, which never changes, is kept.

import { get } from "./api.js";

export const PAGE = 100;
const LARGEST_PAGE = 1000;
/** A cube with more bands than this is taken for a hyperspectral one. */
export const MOST_SENSOR_BANDS = 20;

class Catalogue {
  #known = new Map();
  #asked = new Map();

  constructor(path) {
    this.path = path;
  }

  /** The newest `count` records that match a query, the ids of unreadable ones, and whether there are more. */
  async list(query = {}, count = PAGE) {
    const items = [];
    const damaged = [];
    let cursor = null;
    do {
      const page = await get(this.path, { ...query, cursor, limit: Math.min(LARGEST_PAGE, count - items.length) });
      items.push(...page.items.map((record) => this.keep(record)));
      damaged.push(...page.damaged);
      cursor = page.next;
    } while (cursor && items.length < count);
    return { items, damaged, more: Boolean(cursor) };
  }

  keep(record) {
    this.#known.set(record.id, record);
    return record;
  }

  /** A record that has been fetched. It is null if it has been deleted, and undefined if it has not been fetched. */
  peek(id) {
    return id ? this.#known.get(id) : null;
  }

  /** A record, or null if it has been deleted. With `fresh`, the service is asked even for a known one. */
  async one(id, { fresh = false } = {}) {
    if (!id || (this.#known.has(id) && !fresh)) return this.peek(id);
    if (!this.#asked.has(id)) {
      this.#asked.set(
        id,
        this.#fetch(id).finally(() => this.#asked.delete(id)),
      );
    }
    return this.#asked.get(id);
  }

  all(ids, options) {
    return Promise.all(ids.map((id) => this.one(id, options)));
  }

  async #fetch(id) {
    const record = await get(`${this.path}/${encodeURIComponent(id)}`).catch((error) => {
      if (error.status !== 404) throw error;
      return null;
    });
    this.#known.set(id, record);
    return record;
  }

  forget(id) {
    this.#known.delete(id);
  }
}

export const cubes = new Catalogue("cubes");
export const pairs = new Catalogue("dictionaries");
export const jobs = new Catalogue("jobs");

/** Some records, with one more before them if they lack it. */
export const including = (records, record) =>
  !record || records.some(({ id }) => id === record.id) ? records : [record, ...records];

/** The query for the cubes that the user brought, as against results. */
export const UPLOADS = { origin: "uploaded" };
