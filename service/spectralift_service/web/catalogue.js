// The user's cubes, pairs and jobs, newest first, shared by every view.

import { get } from "./api.js";
import { cubeName } from "./words.js";

const PAGE = 100;

class Listing {
  items = [];
  next = null;
  #watchers = [];
  #latest = 0;

  constructor(path) {
    this.path = path;
  }

  watch(watcher) {
    this.#watchers.push(watcher);
  }

  /** Load the first page again, or with `more`, the next one. */
  async load(more = false) {
    const turn = ++this.#latest;
    const page = await get(this.path, { limit: PAGE, cursor: more ? this.next : null });
    if (turn !== this.#latest) return;
    this.next = page.next;
    this.#set(more ? [...this.items, ...page.items] : page.items);
  }

  /** One record, fetched and added to the list if it is not there yet. */
  async one(id) {
    const find = () => this.items.find((item) => item.id === id);
    const record = find() ?? (await get(`${this.path}/${encodeURIComponent(id)}`));
    if (!find()) this.#set([record, ...this.items].sort((a, b) => b.created.localeCompare(a.created)));
    return record;
  }

  #set(items) {
    this.items = items;
    for (const watcher of this.#watchers) watcher();
  }
}

export const cubes = new Listing("cubes");
export const pairs = new Listing("dictionaries");
export const jobs = new Listing("jobs");

/** The cubes that the user brought, as against results. */
export const uploads = () => cubes.items.filter((cube) => !cube.job);

/** A select's [value, label] for a cube. Files of one name are told apart by when they came. */
export function cubeChoice(cube) {
  const shared = cubes.items.some((other) => other.id !== cube.id && cubeName(other) === cubeName(cube));
  return [cube.id, cubeName(cube) + (shared ? `, ${new Date(cube.created).toLocaleString()}` : "")];
}
