// Calls to the service. A failure becomes an Error whose message is the problem's `detail`.

import { $ } from "./dom.js";

const UNREACHABLE = "The service does not answer. Check that it is running, then try again.";
const dialog = $("#key-dialog");
let keyWanted = null;

function authorization() {
  const key = sessionStorage.getItem("key");
  $("#change-key").hidden = !key;
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** Resolves once the user has typed a key. Calls that fail together share one question. */
export function askForKey(refused = false) {
  keyWanted ??= new Promise((resolve) => {
    $("#key-refused").hidden = !refused;
    dialog.showModal();
    dialog.onclose = () => {
      const input = dialog.querySelector("input");
      if (input.value && input.validity.valid) sessionStorage.setItem("key", input.value.trim());
      input.value = "";
      keyWanted = null;
      resolve();
    };
  });
  return keyWanted;
}

/** Addresses are relative, so the page also works under a proxy's prefix. */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

const failure = (status, problem) => new Error(problem?.detail ?? `The service answered with status ${status}.`);

async function call(url, { headers = {}, ...options } = {}) {
  for (;;) {
    const key = authorization();
    const response = await fetch(url, { ...options, headers: { ...headers, ...key } }).catch((error) => {
      throw error.name === "AbortError" ? error : Object.assign(new Error(UNREACHABLE), { passing: true });
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const error = failure(response.status, await response.json().catch(() => null));
      throw Object.assign(error, { passing: response.status > 500 });
    }
    if (key.Authorization === authorization().Authorization) await askForKey("Authorization" in key);
  }
}

export const get = async (path, query, signal) => (await call(address(path, query), { signal })).json();

export const getBlob = async (path, query) => (await call(address(path, query))).blob();

export const remove = (path) => call(address(path), { method: "DELETE" });

export async function post(path, body = {}, query = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await call(address(path, query), { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Send a file or a form. Only XMLHttpRequest reports an upload's progress. */
export function send(path, query, body, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address(path, query));
    request.responseType = "json";
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    if (body instanceof File) request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new Error("The upload broke off. Is the service running, and the file within its size limit?"));
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(failure(request.status, request.response));
    request.send(body);
  });
}

export function saveAs(url, filename = "") {
  Object.assign(document.createElement("a"), { href: url, download: filename }).click();
}
