/** The chunk size for checking Base64, a multiple of four. Chunks decode several times faster than one long string. */
export const BASE64_PIECE = 65_536;

function decodedLength(text: string): number {
  try {
    return atob(text).length;
  } catch {
    return -1;
  }
}

/** Returns the length of the leading chunks that hold only Base64 characters, with no padding or white space. */
export function plainBase64Length(text: string): number {
  let length = 0;
  while (
    length + BASE64_PIECE <= text.length &&
    decodedLength(text.slice(length, length + BASE64_PIECE)) === BASE64_PIECE * 0.75
  ) {
    length += BASE64_PIECE;
  }
  return length;
}

/** Whether a text is Base64. Unlike `z.base64()`, it accepts line breaks and missing padding. */
export function isBase64(text: string): boolean {
  return decodedLength(text.slice(plainBase64Length(text))) >= 0;
}
