// Calls to the service. A failure becomes a Problem.

import { askForKey, authorization } from "./key.js";
import { forPeople, optionPath } from "./messages.js";

const UNREACHABLE = "The service does not answer. Check that it is running, then try again.";
/** An option in a message: `scale`, layout=chw, or the subject of a message such as "sparsity is 9, but…". */
const OPTION = /(?<=`)[a-z_]+(?=`)|\b[a-z_]+(?==)|^[a-z_]+(?= (is|has) )/g;

/** A refusal or a failed job. `field` names the option that mends it, and `choices` are values for that option. */
export class Problem extends Error {
  constructor({ detail, code, field, choices, status } = {}) {
    super(detail ? forPeople(detail, code) : `The service answered with status ${status}.`);
    /** The options that the message speaks of. */
    this.options = [optionPath(field), ...(detail?.match(OPTION) ?? [])].filter(Boolean);
    Object.assign(this, { code, choices, status, field: this.options[0] });
  }

  /** Whether the same call may work in a moment. */
  get passing() {
    return this.status > 500;
  }
}

/** Addresses are relative, so the page also works under a proxy's prefix. */
function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** Make a request, which is a function of the key's header, until it has a key that works. */
async function answered(request) {
  for (;;) {
    const key = authorization();
    const response = await request(key);
    if (response.ok) return response;
    if (response.status !== 401) {
      throw new Problem({ ...(await response.json().catch(() => null)), status: response.status });
    }
    const changedMeanwhile = key.Authorization !== authorization().Authorization;
    if (!changedMeanwhile && !(await askForKey(key.Authorization && "The service no longer accepts this tab's key."))) {
      throw new Problem({ detail: "This service needs a key. Press Change key to give one.", status: 401 });
    }
  }
}

export const call = (url, { headers = {}, ...options } = {}) =>
  answered((key) =>
    fetch(url, { ...options, headers: { ...headers, ...key } }).catch((error) => {
      throw error.name === "AbortError" ? error : new Problem({ detail: UNREACHABLE, status: 503 });
    }),
  );

export const get = async (path, query, signal) => (await call(address(path, query), { signal })).json();

export const getBlob = async (path, query) => (await call(address(path, query))).blob();

export const remove = (path) => call(address(path), { method: "DELETE" });

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await call(address(path), { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Send a file or a form. Only XMLHttpRequest reports an upload's progress. */
export async function send(path, query, body, { onProgress = () => {}, signal } = {}) {
  const response = await answered(
    (key) =>
      new Promise((resolve, reject) => {
        const request = new XMLHttpRequest();
        request.open("POST", address(path, query));
        for (const header of Object.entries(key)) request.setRequestHeader(...header);
        if (body instanceof Blob) request.setRequestHeader("Content-Type", "application/octet-stream");
        signal?.addEventListener("abort", () => request.abort());
        request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
        request.onabort = () => reject(signal.reason);
        request.onerror = () =>
          reject(
            new Problem({
              detail: "The upload broke off. Is the service running, and the file within its size limit?",
            }),
          );
        request.onload = () => resolve(new Response(request.responseText, { status: request.status }));
        request.send(body);
      }),
  );
  return response.json();
}
