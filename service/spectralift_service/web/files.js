// From what was dropped or chosen to the files that are sent. A folder becomes one tar.

import { tar } from "./tar.js";
import { withoutSuffix } from "./words.js";

export const isHeader = (file) => /\.hdr$/i.test(file.name);

/** An ENVI header is `x.hdr` or `x.img.hdr` for `x.img`. */
export const isHeaderOf = (header, file) =>
  isHeader(header) && !isHeader(file) && [file.name, withoutSuffix(file.name)].includes(withoutSuffix(header.name));

/** Call this during the drop event: the browser empties `transfer` afterwards. */
export function droppedFiles(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  return Promise.all(
    items.map(async (item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? packed(await membersOf(entry)) : item.getAsFile();
    }),
  );
}

export function chosenFiles(input) {
  const files = [...input.files];
  input.value = "";
  return input.webkitdirectory ? [packed(files.map((file) => new File([file], file.webkitRelativePath)))] : files;
}

/** One tar, which keeps its `members`. Their names are their paths. */
export function packed(members, name = members[0]?.name.split("/")[0]) {
  if (!members.length) throw new Error("That folder is empty.");
  members.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return Object.assign(tar(`${name}.tar`, members), { members });
}

/**
 * The scenes in a packed folder, each as a file or a folder of its own, and the other files.
 * `listed` are the paths of the first of them, as the service gives them. Files and folders like those are scenes too.
 */
export function scenesOf(folder, listed = []) {
  const members = folder.members.filter(({ name }) => !/(^|\/)\./.test(name));
  const names = new Set(members.map(({ name }) => name));
  const suffix = (name) => name.slice(withoutSuffix(name).length).toLowerCase();
  const kinds = listed.filter((path) => names.has(path)).map(suffix);
  const depths = listed.filter((path) => !names.has(path)).map((path) => path.split("/").length);
  const folderOf = ({ name }) => {
    const parts = name.split("/");
    const depth = Math.max(0, ...depths.filter((one) => one < parts.length));
    return listed.includes(name) ? "" : parts.slice(0, depth).join("/");
  };
  const folders = Map.groupBy(members, folderOf);
  const loose = folders.get("") ?? [];
  folders.delete("");
  const isScene = (file) => !listed.length || kinds.includes(suffix(file.name)) || (kinds.length > 0 && isHeader(file));
  return {
    scenes: [...[...folders].map(([name, within]) => packed(within, name)), ...loose.filter(isScene)],
    others: loose.filter((file) => !isScene(file)),
  };
}

async function membersOf(entry) {
  if (entry.isFile)
    return [new File([await new Promise((...settle) => entry.file(...settle))], entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const members = [];
  // A reader gives a folder's entries a hundred or so at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
    members.push(...(await Promise.all(batch.map(membersOf))).flat());
  }
  return members;
}
