// The dialog "How to read the file". Its options belong to the one file that it names.

import { complain, withdrawComplaint } from "./complaints.js";
import { $, fill, make, onAction } from "./dom.js";
import { isHeader } from "./files.js";
import { Fields } from "./forms.js";
import { counted } from "./words.js";

const dialog = $("#reading");
const form = dialog.querySelector("form");

/**
 * Ask how to read an upload, which `others` more files came with.
 * Resolves to its new `typed` options, `header` and `mask`, and `forAll`; or to null if the user cancels.
 */
export function askHowToRead(schema, { file, header, mask, typed, problem }, others) {
  const { field, choices } = problem ?? {};
  // The option that mends the problem comes first, as a choice if the service has listed the possible values.
  const first = schema.properties[field] && {
    [field]: choices?.length
      ? { description: schema.properties[field].description, enum: choices }
      : schema.properties[field],
  };
  const fields = new Fields({ properties: { ...first, ...schema.properties, ...first } }, (next) => (typed = next));
  form.reset();
  withdrawComplaint(form);
  fields.show(typed);
  fill($("#reading-title"), `How to read ${file.name}`);
  fill($("#reading-fields"), fields.node);
  fill($("#reading-others"), `Read the ${counted(others, "similar file")} that came with it in the same way`);
  form.elements.forAll.closest("label").hidden = !others;
  for (const [name, given] of Object.entries({ header, mask })) {
    fill($(`#reading-${name}`), given && make("span", {}, `Now ${given.name}. `));
  }
  dialog.returnValue = "";
  dialog.showModal();
  if (problem) complain(form, problem);
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(
        dialog.returnValue
          ? {
              typed,
              header: form.elements.header.files[0] ?? header,
              mask: form.elements.mask.files[0] ?? mask,
              forAll: form.elements.forAll.checked,
            }
          : null,
      );
  });
}

onAction(form, "submit", () => dialog.close("read"));

// A dropped file goes to the field that it lands on. Elsewhere, it is a header if it is named as one, or else a mask.
onAction(dialog, "drop", (event) => {
  event.stopPropagation();
  const {
    target,
    dataTransfer: { files },
  } = event;
  const header = [...files].find(isHeader);
  const asked = form.querySelector("[type=file][aria-invalid]");
  const landedOn = target.closest("label")?.querySelector("[type=file]");
  const input = header ? form.elements.header : (landedOn ?? asked ?? form.elements.mask);
  if (!files.length) return;
  const chosen = new DataTransfer();
  chosen.items.add(header ?? files[0]);
  input.files = chosen.files;
  if (input === asked) form.requestSubmit();
  else input.focus();
});
