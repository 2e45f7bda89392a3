// Packs a folder's files as a POSIX tar. The result only refers to the files, so nothing is read until it is sent.

const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

/** Each of the `members` is a File whose name is its path. */
export function tar(name, members) {
  const parts = members.flatMap((file) => {
    // An extended header takes a path of any length or alphabet, and a size of 8 GiB or more.
    const extended = encode(record("path", file.name) + record("size", file.size));
    return [
      header("x", extended.length),
      extended,
      padding(extended.length),
      header("0", file.size),
      file,
      padding(file.size),
    ];
  });
  return new File([...parts, new Uint8Array(2 * BLOCK)], name);
}

/** A line of an extended header. It starts with its own length in bytes. */
function record(key, value) {
  const text = ` ${key}=${value}\n`;
  const size = encode(text).length;
  return `${size + String(size + String(size).length).length}${text}`;
}

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const octal = (number, digits) => number.toString(8).padStart(digits, "0");
  const fields = {
    0: "member",
    100: "0000644",
    124: octal(size % 8 ** 11, 11),
    148: " ".repeat(8),
    156: type,
    257: "ustar\u000000",
  };
  for (const [offset, text] of Object.entries(fields)) block.set(encode(text), Number(offset));
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  block.set(encode(`${octal(checksum, 6)}\0`), 148);
  return block;
}
