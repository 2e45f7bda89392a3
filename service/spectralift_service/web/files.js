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
  return input.webkitdirectory ? [packed(files.map((file) => [file.webkitRelativePath, file]))] : files;
}

function packed(members) {
  if (!members.length) throw new Error("That folder is empty.");
  members.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  return Object.assign(tar(`${members[0][0].split("/")[0]}.tar`, members), {
    members: members.map(([path, file]) => new File([file], path)),
  });
}

async function membersOf(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const members = [];
  // A reader gives a folder's entries a hundred or so at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
    members.push(...(await Promise.all(batch.map(membersOf))).flat());
  }
  return members;
}
